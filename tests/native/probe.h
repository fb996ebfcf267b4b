/* A small C library with one of each thing that a script can meet in a real one. */
#ifndef PROBE_H
#define PROBE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef enum { red = -1, green, blue } Colour;

/* One record for each way in which the calling convention passes one. */
typedef struct {
  char a, b, c;
} Bytes;
typedef struct {
  float a, b, c;
} Floats;
typedef struct {
  long a;
  double b;
} Mixed;
typedef struct {
  double a;
  int b;
} Swapped;
typedef struct {
  float a;
  struct {
    short b[2];
  } inner;
} Nested;
typedef struct {
  unsigned a : 3;
  int b : 20;
  float c;
} Bits;
typedef struct __attribute__((packed)) {
  char a;
  double b;
} Packed;
typedef struct {
  long double a;
} Extended;
typedef struct {
  double a, b[5];
} Large;
typedef struct __attribute__((aligned(16))) {
  double a;
} Padded;
typedef struct {
  double _Complex a;
} Pair;
typedef union {
  double a;
  long b;
} Either;
typedef union {
  float a;
  double b;
} Real;
typedef union {
  long double a;
  int b;
} Odd;

typedef signed char Tiny;
typedef unsigned char Byte;
typedef unsigned short Half;
typedef long double Long;
typedef float _Complex ComplexFloat;
typedef double _Complex ComplexDouble;
typedef long double _Complex ComplexLong;

#define PROBE_TYPES(X)                                                                                       \
  X(bool)                                                                                                    \
  X(Tiny) X(Byte) X(short) X(Half) X(int) X(unsigned) X(long) X(size_t) X(Colour) X(float) X(double) X(Long) \
      X(ComplexFloat) X(ComplexDouble) X(ComplexLong) X(Bytes) X(Floats) X(Mixed) X(Swapped) X(Nested)       \
          X(Bits) X(Packed) X(Extended) X(Large) X(Padded) X(Pair) X(Either) X(Real) X(Odd)

/* Leaves one register of each kind for what follows. */
#define PROBE_CROWD \
  int a, int b, int c, int d, int e, double p, double q, double r, double s, double t, double u, double v

/* `pick` gives `first` or `second`, if the numbers around them have come through: they must add up to 100.
 * `relay` has a callback do the same. */
#define PROBE_DECLARE(T)                                              \
  T same_##T(T value);                                                \
  T pick_##T(PROBE_CROWD, T first, T second, int which, double last); \
  T relay_##T(T (*pick)(PROBE_CROWD, T, T, int, double), T first, T second, int which);
PROBE_TYPES(PROBE_DECLARE)

/* Adds up what `kinds` lists: i for int, l for long, d for double, L for long double, m for Mixed. */
double add_up(const char* kinds, ...);

extern int counter;
extern const char title[];
extern double weights[3];
int next_count(void);

typedef struct Box Box;
Box* box_open(int value);
int box_close(Box* box);

const char* version();
const char* version_from(int place);
char* greeting(const char* name); /* From malloc. */
double* ramp(int count);          /* From malloc. */
void ramp_into(double** out, int count);
void release(void* memory);

int fail_with(int code); /* Sets errno, and gives what it was. */
void say(const char* text);
void say_to(FILE* file, const char* text);
void say_at_exit(void);

typedef struct {
  double* values;
  int count;
} Vector;
void fill(double* values, int count, double value);
void fill_vector(const Vector* vector, double value);
double total(const double* values, int count);

typedef int (*Operation)(int, int);
int subtract(int a, int b);
Operation find_operation(void);
int apply(Operation operation, int a, int b);
extern Operation hook;
int apply_hook(int a, int b);

typedef struct {
  double (*function)(double, void*);
  void* parameters;
} Integrand;
double integrate(const Integrand* integrand, int steps);
double evaluate(Integrand integrand, double x);
double evaluate_chosen(Integrand (*choose)(void), double x);

/* Calls `step` for 0, 1, ... and says that it has come to its end. */
void repeat(void (*step)(int), int count);
void repeat_on_threads(void (*step)(int), int count);
void keep(void (*step)(int));
void call_kept(int number);

#endif
