#include "probe.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PROBE_DEFINE(T)                                                                  \
  T same_##T(T value) { return value; }                                                  \
  T pick_##T(PROBE_CROWD, T first, T second, int which, double last) {                   \
    if (a + b + c + d + e + p + q + r + s + t + u + v + last != 100) abort();            \
    return which == 0 ? first : second;                                                  \
  }                                                                                      \
  T relay_##T(T (*pick)(PROBE_CROWD, T, T, int, double), T first, T second, int which) { \
    return pick(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, first, second, which, 22);        \
  }
PROBE_TYPES(PROBE_DEFINE)

double add_up(const char* kinds, ...) {
  va_list list;
  va_start(list, kinds);
  double sum = 0;
  for (; *kinds != '\0'; ++kinds) {
    if (*kinds == 'i') sum += va_arg(list, int);
    if (*kinds == 'l') sum += va_arg(list, long);
    if (*kinds == 'd') sum += va_arg(list, double);
    if (*kinds == 'L') sum += va_arg(list, long double);
    if (*kinds == 'm') {
      const Mixed mixed = va_arg(list, Mixed);
      sum += mixed.a + mixed.b;
    }
  }
  va_end(list);
  return sum;
}

int counter = 10;
const char title[] = "probe";
double weights[3] = {1, 2, 3};
_Thread_local int per_thread;
int next_count(void) { return ++counter; }

struct Box {
  int value;
};

Box* box_open(int value) {
  Box* box = malloc(sizeof *box);
  box->value = value;
  return box;
}

int box_close(Box* box) {
  const int value = box->value;
  free(box);
  return value;
}

const char* version(void) { return "1.2.3"; }
const char* version_from(int place) { return version() + place; }
char* greeting(const char* name) { return strcat(strcpy(malloc(strlen(name) + 7), "hello "), name); }

double* ramp(int count) {
  double* values = malloc(count * sizeof *values);
  for (int i = 0; i < count; ++i) values[i] = i;
  return values;
}

void ramp_into(double** out, int count) { *out = ramp(count); }
void release(void* memory) { free(memory); }

int fail_with(int code) {
  const int before = errno;
  errno = code;
  return before;
}

void say(const char* text) { puts(text); }
void say_to(FILE* file, const char* text) { fputs(text, file); }
static void say_goodbye(void) { puts("goodbye"); }
void say_at_exit(void) { atexit(say_goodbye); }

void fill(double* values, int count, double value) {
  for (int i = 0; i < count; ++i) values[i] = value;
}

void fill_vector(const Vector* vector, double value) { fill(vector->values, vector->count, value); }

double total(const double* values, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i];
  return sum;
}

int subtract(int a, int b) { return a - b; }
static int multiply(int a, int b) { return a * b; }
Operation find_operation(void) { return multiply; }
int apply(Operation operation, int a, int b) { return operation(a, b); }
Operation hook;
int apply_hook(int a, int b) { return hook(a, b); }

double integrate(const Integrand* integrand, int steps) {
  double sum = 0;
  for (int i = 0; i < steps; ++i) sum += evaluate(*integrand, (i + 0.5) / steps);
  return sum / steps;
}

double evaluate(Integrand integrand, double x) { return integrand.function(x, integrand.parameters); }
double evaluate_chosen(Integrand (*choose)(void), double x) { return evaluate(choose(), x); }

void repeat(void (*step)(int), int count) {
  for (int i = 0; i < count; ++i) step(i);
  puts("repeated");
}

static void (*kept)(int);
void keep(void (*step)(int)) { kept = step; }
void call_kept(int number) { kept(number); }

static void* start_thread(void* number) {
  kept((int)(intptr_t)number);
  return NULL;
}

void repeat_on_threads(void (*step)(int), int count) {
  pthread_t threads[count];
  keep(step);
  for (intptr_t i = 0; i < count; ++i) pthread_create(&threads[i], NULL, start_thread, (void*)i);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}
