"""Programs whose time loop launches the same few kernels on one grid again and again: for `fusion`.

    world     the grid, its arrays, and the habits of one program
    launches  the directives and the call of a kernel
    cells     a kernel's loops, the neighbours of a cell, and exact arithmetic on them
    kernels   stencils, edges, reductions, and what cannot be fused
    host      what the host does to the arrays, before, between and after the launches
    steps     the time loop and the whole program
"""
