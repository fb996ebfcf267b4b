/* <accsh.h> for editors. accsh has the header built in, and never reads this file; no compiler can link what it
 * declares. docs/library.md and docs/data.md are the reference. */
#ifndef ACCSH_H
#define ACCSH_H

/* The most used of the names that scripts have with no include. */
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#if __has_include(<openacc.h>)
#include <openacc.h>
#endif

/** The argc of main, which counts the script's name. */
int accsh_argc(void);
/** The argv of main. */
char **accsh_argv(void);

typedef long accsh_event;

/** Host memory that a GPU copies fast. free releases it. */
void *accsh_pinned_alloc(size_t bytes);
/** Marks the moment at which the queue's work so far ends. */
accsh_event accsh_event_record(int queue);
/** Waits for both, and gives the milliseconds between them. */
double accsh_event_elapsed_ms(accsh_event start, accsh_event stop);

/** Reads a NumPy file: accsh_load_npy(path, &p, &n, &m), or accsh_load_npy(path, array). */
size_t accsh_load_npy(const char *path, ...);
/** Gives the number of a NumPy file's axes, and stores their extents in an array. */
int accsh_npy_shape(const char *path, ...);
/** Writes an array with its type and shape. */
void accsh_save_npy(const char *path, ...);
/** Reads a table of numbers, or its columns: accsh_load_csv(path, &x, &y, &n). */
size_t accsh_load_csv(const char *path, ...);
/** Writes arrays side by side. */
void accsh_save_csv(const char *path, ...);
/** Draws lines or a heat map as a PNG, or with a null path as text: accsh_plot(path, x, y, "title=..."). */
void accsh_plot(const char *path, ...);
/** Writes a PNG with a pixel for each element. */
void accsh_save_image(const char *path, ...);
/** Shows a progress bar, on a terminal only. */
void accsh_progress(long done, long total);

/** 64 random bits, which depend on the arguments alone. */
unsigned long accsh_random(unsigned long seed, unsigned long stream, unsigned long index);
/** A number between 0 and 1, and never either. */
double accsh_uniform(unsigned long seed, unsigned long stream, unsigned long index);
/** A number between 0 and 1, and never either. */
float accsh_uniformf(unsigned long seed, unsigned long stream, unsigned long index);
/** A normal deviate, with mean 0 and variance 1. */
double accsh_normal(unsigned long seed, unsigned long stream, unsigned long index);
/** One block of Philox4x32-10: four words, from a counter of four and a key of two. */
void accsh_philox(const unsigned *counter, const unsigned *key, unsigned *result);

/** Sorts in ascending order, on the device. */
#define accsh_sort(keys, n) ((void)(keys)[n])
/** Sorts on the device, and moves the values with their keys. */
#define accsh_sort_by_key(keys, values, n) ((void)(keys)[n], (void)*(values))
/** Sets out[i] to in[0] + ... + in[i], and gives the total. */
#define accsh_prefix_sum(out, in, n) (*(out) = (in)[n])
/** Sets out[i] to in[0] + ... + in[i - 1], and gives the total. */
#define accsh_exclusive_sum(out, in, n) (*(out) = (in)[n])

/** Makes memory of a native library usable, with its bounds checked. */
void *accsh_adopt(const void *p, size_t bytes);
/** Makes a string of a native library usable. */
char *accsh_adopt_string(const void *p);
/** Ends the adoption that begins at p. */
void accsh_disown(const void *p);

#endif
