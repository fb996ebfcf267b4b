"""Makes random C programs with directives that print what they would print without them, so that gcc is the oracle.

The programs are valid by construction, and stay so when the reducer drops any part that is marked optional:

    tree         text with optional parts, and its printing
    values       C's arithmetic on intervals: nothing overflows, and no floating operation rounds
    scope        what code may read, write and use as a subscript
    data         the variables of a region, with their first values and checksums
    functions    moves code into a function of its own
    expressions  values, conditions, elements and updates
    loops        the heads of loops
    sharing      narrows a scope so that a loop's iterations are independent
    directives   parallel loops and teams
    statements   the grammar of statements
    regions      compute constructs, data regions and the whole program
    transfers    another kind of program, in which kernels and the host take turns on arrays
    shapes       another, of products, structs, rows and sparse matrices
    traces       another, of time loops that launch the same kernels on a grid
    solvers      another, in which the results of reductions feed later kernels
    reducer      shrinks a program that fails
"""
