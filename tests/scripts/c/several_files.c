// The other file of several_files.acc.
static int own(void) { return 2; }
int table[] = {1, 2, 3};
const char *name = "other";
int other(long more) { return own() + more; }
int rand(void) { return 42; }
