// Clocks, the calendar and sleep: <time.h>, <sys/time.h> and <sys/resource.h>.
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>

#include <ctime>

#include "runtime/alarm.hpp"
#include "runtime/runtime.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

/// The zone's name is a pointer of the script's, which the system must not follow.
std::tm load_calendar(const Call& call, Pointer from) {
  auto calendar = load<std::tm>(call, from);
  calendar.tm_zone = nullptr;
  return calendar;
}

void store_calendar(const Call& call, Pointer to, std::tm calendar) {
  if (calendar.tm_zone != nullptr) {
    calendar.tm_zone = reinterpret_cast<const char*>(state_of(call).intern(calendar.tm_zone).address);
  }
  store(call, to, calendar);
}

/// The system's functions know only the zone of the process.
void follow_time_zone(const Call& call) {
  State& state = state_of(call);
  const std::scoped_lock lock(state.mutex);
  const char* actual = std::getenv("TZ");
  const auto own = state.environment.find("TZ");
  if (own == state.environment.end() ||
      (own->second ? actual != nullptr && *own->second == actual : actual == nullptr))
    return ::tzset();
  throw Fault(
      Kind::unsupported, call.site->where,
      "the script has changed TZ, but '{}' can only use the host program's time zone; use gmtime and timegm",
      call.site->name);
}

Pointer to_calendar(const Call& call, std::tm* (*convert)(const std::time_t*, std::tm*), Pointer from,
                    Pointer to) {
  const auto seconds = load<std::time_t>(call, from);
  std::tm calendar{};
  if (convert(&seconds, &calendar) == nullptr) return null_pointer;
  store_calendar(call, to, calendar);
  return to;
}

long to_seconds(const Call& call, std::time_t (*convert)(std::tm*), Pointer from) {
  std::tm calendar = load_calendar(call, from);
  const std::time_t seconds = convert(&calendar);
  store_calendar(call, from, calendar);
  return seconds;
}

int read_clock(const Call& call, int (*read)(clockid_t, timespec*), int clock, Pointer to) {
  // A negative number would name a clock of another process, or a file of the host's.
  if (clock < 0) return failure(call, EINVAL);
  timespec value{};
  if (read(clock, &value) != 0) return failure(call, errno);
  store(call, to, value);
  return 0;
}

void add_clocks(Table& table) {
  table.define("typedef long time_t;");
  table.define("typedef long clock_t;");
  table.define("typedef int clockid_t;");
  table.define("typedef long suseconds_t;");
  table.define("typedef unsigned useconds_t;");
  table.text("struct timespec", "struct timespec { time_t tv_sec; long tv_nsec; };");
  table.text("struct timeval", "struct timeval { time_t tv_sec; suseconds_t tv_usec; };");
  table.text("struct timezone", "struct timezone { int tz_minuteswest, tz_dsttime; };");

  table.host("clock_t clock(void);", [](Call& /*call*/) { return std::clock(); });
  table.host("time_t time(time_t*);", [](Call& call, Pointer to) {
    const std::time_t now = std::time(nullptr);
    if (!is_null(to)) store(call, to, now);
    return now;
  });
  table.host("int clock_gettime(clockid_t, struct timespec*);",
             [](Call& call, int clock, Pointer to) { return read_clock(call, ::clock_gettime, clock, to); });
  table.host("int clock_getres(clockid_t, struct timespec*);",
             [](Call& call, int clock, Pointer to) { return read_clock(call, ::clock_getres, clock, to); });
  table.host("int gettimeofday(struct timeval*, void*);", [](Call& call, Pointer to, Pointer zone) {
    timeval now{};
    ::gettimeofday(&now, nullptr);
    if (!is_null(to)) store(call, to, now);
    if (!is_null(zone)) store_integer(call, zone, 0, sizeof(struct timezone));
    return 0;
  });
  table.define(R"(int timespec_get(struct timespec* now, int base) {
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
  })");
  table.define("double difftime(time_t end, time_t start) { return end - start; }");
  table.borrow_pointers("time clock_gettime gettimeofday");
}

void add_sleep(Table& table) {
  table.host("int nanosleep(const struct timespec*, struct timespec*);",
             [](Call& call, Pointer duration, Pointer /*left*/) {
               constexpr long per_second = 1'000'000'000;
               const auto time = load<timespec>(call, duration);
               if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= per_second)
                 return failure(call, EINVAL);
               // Signals are the host's affair, so one does not wake the script.
               const std::chrono::duration<double> seconds(static_cast<double>(time.tv_sec) +
                                                           static_cast<double>(time.tv_nsec) / per_second);
               const auto sleep = [&] { call.thread->runtime().alarm().sleep(seconds, call.site->where); };
               monitor_of(call) != nullptr ? monitor_of(call)->await_others(sleep) : sleep();
               return 0;
             });
  table.define("unsigned sleep(unsigned seconds) { return nanosleep(&(struct timespec){seconds}, NULL); }");
  table.define(
      "int usleep(useconds_t t) { return nanosleep(&(struct timespec){t / 1000000, t % 1000000 * 1000}, "
      "NULL); }");
}

void add_calendar(Table& table) {
  table.text("struct tm", R"(struct tm {
    int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst;
    long tm_gmtoff;
    const char* tm_zone;
  };)");
  table.host("struct tm* gmtime_r(const time_t*, struct tm*);",
             [](Call& call, Pointer from, Pointer to) { return to_calendar(call, ::gmtime_r, from, to); });
  table.host("struct tm* localtime_r(const time_t*, struct tm*);", [](Call& call, Pointer from, Pointer to) {
    follow_time_zone(call);
    return to_calendar(call, ::localtime_r, from, to);
  });
  table.host("time_t mktime(struct tm*);", [](Call& call, Pointer from) {
    follow_time_zone(call);
    return to_seconds(call, std::mktime, from);
  });
  table.host("time_t timegm(struct tm*);",
             [](Call& call, Pointer from) { return to_seconds(call, ::timegm, from); });
  table.host(
      "size_t strftime(char*, size_t, const char*, const struct tm*);",
      [](Call& call, Pointer to, std::size_t size, Pointer format, Pointer from) {
        std::tm calendar = load_calendar(call, from);
        const std::string_view zone = rest_of(load_pointer(call, from + offsetof(std::tm, tm_zone)));
        const std::string zone_name(zone.substr(0, zone.find('\0')));
        calendar.tm_zone = zone_name.c_str();

        // Room for more than the script has shows whether it would overrun.
        std::string text(std::min(size, room_at(to) + 4096), '\0');
        text.resize(std::strftime(text.data(), text.size(), copy_of_string(call, format).c_str(), &calendar));
        if (size != 0) store_string(call, to, text);
        return text.size();
      });
  table.define(
      "struct tm* gmtime(const time_t* t) { static struct tm result; return gmtime_r(t, &result); }");
  table.define(
      "struct tm* localtime(const time_t* t) { static struct tm result; return localtime_r(t, &result); }");
  table.define(
      R"(char* asctime_r(const struct tm* t, char* text) { return strftime(text, 26, "%c%n", t) ? text : NULL; })");
  table.define("char* asctime(const struct tm* t) { static char text[26]; return asctime_r(t, text); }");
  table.define(
      "char* ctime_r(const time_t* t, char* text) { struct tm local; return asctime_r(localtime_r(t, "
      "&local), text); }");
  table.define("char* ctime(const time_t* t) { return asctime(localtime(t)); }");
}

void add_intervals(Table& table) {
  table.header("sys/time.h", R"(
#include <time.h>
#define timerisset(t) ((t)->tv_sec || (t)->tv_usec)
#define timerclear(t) ((t)->tv_sec = (t)->tv_usec = 0)
#define timercmp(a, b, is) ((a)->tv_sec == (b)->tv_sec ? (a)->tv_usec is (b)->tv_usec : (a)->tv_sec is (b)->tv_sec)
#define timeradd(a, b, sum) __timer_combine(a, 1, b, sum)
#define timersub(a, b, difference) __timer_combine(a, -1, b, difference)
)");
  table.define(
      R"(void __timer_combine(const struct timeval* a, int sign, const struct timeval* b, struct timeval* result) {
    long micro = a->tv_usec + sign * b->tv_usec, carry = (micro >= 1000000) - (micro < 0);
    result->tv_sec = a->tv_sec + sign * b->tv_sec + carry;
    result->tv_usec = micro - carry * 1000000;
  })");
}

void add_usage(Table& table) {
  table.header("sys/resource.h", R"(
#include <sys/time.h>
#define RUSAGE_SELF 0
#define RUSAGE_CHILDREN (-1)
#define RUSAGE_THREAD 1
)");
  table.text("struct rusage", R"(struct rusage {
    struct timeval ru_utime, ru_stime;
    long ru_maxrss, ru_ixrss, ru_idrss, ru_isrss, ru_minflt, ru_majflt, ru_nswap;
    long ru_inblock, ru_oublock, ru_msgsnd, ru_msgrcv, ru_nsignals, ru_nvcsw, ru_nivcsw;
  };)");
  table.host("int getrusage(int, struct rusage*);", [](Call& call, int who, Pointer to) {
    rusage usage{};
    if (::getrusage(static_cast<__rusage_who_t>(who), &usage) != 0) return failure(call, errno);
    store(call, to, usage);
    return 0;
  });

  table.header("sys/times.h", "#include <time.h>\n");
  table.text("struct tms", "struct tms { clock_t tms_utime, tms_stime, tms_cutime, tms_cstime; };");
  table.host("clock_t times(struct tms*);", [](Call& call, Pointer to) {
    tms used{};
    const std::clock_t now = ::times(&used);
    if (!is_null(to)) store(call, to, used);
    return now;
  });
}

}  // namespace

void add_time(Table& table) {
  table.header("time.h", R"(
#include <stddef.h>
#define CLOCKS_PER_SEC 1000000L
#define TIME_UTC 1
#define CLOCK_REALTIME 0
#define CLOCK_MONOTONIC 1
#define CLOCK_PROCESS_CPUTIME_ID 2
#define CLOCK_THREAD_CPUTIME_ID 3
#define CLOCK_MONOTONIC_RAW 4
#define CLOCK_REALTIME_COARSE 5
#define CLOCK_MONOTONIC_COARSE 6
#define CLOCK_BOOTTIME 7
)");
  add_clocks(table);
  add_sleep(table);
  add_calendar(table);
  add_intervals(table);
  add_usage(table);
}

}  // namespace accsh::stdlib
