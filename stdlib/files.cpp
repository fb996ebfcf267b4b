// <stdio.h>, but for the printf and scanf families.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "stdlib/allocation.hpp"
#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"
#include "stdlib/stream_use.hpp"

namespace accsh::stdlib {
namespace {

using enum ir::Builtin::Kind;

/// Null, with `errno` set, if the file cannot or may not be opened.
std::FILE* open_file(const Call& call, Pointer path, Pointer mode) {
  const std::string name = copy_of_string(call, path);
  // glibc's extensions to the mode would map the file, or make the stream wide.
  std::string how = copy_of_string(call, mode);
  std::erase_if(how,
                [](char letter) { return std::string_view("rwa+x").find(letter) == std::string_view::npos; });
  if (!state_of(call).options.allow_files) {
    set_errno(call, EACCES);
    return nullptr;
  }
  if (how.starts_with('w')) state_of(call).mapped_memory.before_truncation(name.c_str());
  std::FILE* file = std::fopen(name.c_str(), how.c_str());
  if (file == nullptr) set_errno(call, errno);
  return file;
}

Pointer handle_for(const Call& call, std::FILE* file) {
  if (file == nullptr) return null_pointer;
  return {state_of(call).streams.add(file), &runtime::no_bounds};
}

/// A sandboxed script may write to the standard streams, but change nothing about them.
bool is_hosts(const Call& call, const Stream& stream) {
  return stream.role() != Stream::Role::file && !state_of(call).options.allow_files;
}

int flush(const Call& call, Pointer handle) {
  const OpenStream stream(call, handle);
  return stream->role() == Stream::Role::console && stream->file() != stderr
             ? 0
             : with_errno(call, std::fflush(stream->file()));
}

[[gnu::noinline]] int write_character(const Call& call, int code, Pointer handle) {
  const char letter = static_cast<char>(code);
  return write_text(call, handle, {&letter, 1}) < 0 ? EOF : static_cast<unsigned char>(letter);
}

[[gnu::noinline]] int read_character(const Call& call, Pointer handle) { return Reader(call, handle).get(); }

// While the file's buffer serves, these two call nothing.

int put_character(const Call& call, int code, Pointer handle) {
  const Stream* stream = stream_at_hand(call, handle);
  std::FILE* file = stream != nullptr ? stream->plain_output() : nullptr;
  if (file == nullptr || file->_IO_write_ptr >= file->_IO_write_end)
    return write_character(call, code, handle);
  return ::putc_unlocked(code, file);
}

int get_character(const Call& call, Pointer handle) {
  const Stream* stream = stream_at_hand(call, handle);
  std::FILE* file = stream != nullptr && !stream->needs_lock(true) ? stream->input() : nullptr;
  if (file == nullptr || file->_IO_read_ptr >= file->_IO_read_end) return read_character(call, handle);
  return ::getc_unlocked(file);
}

/// Up to `most` characters, the last of which may be the delimiter. They lie in the reader's buffer, or in
/// `pieces` if that did not have them all.
std::string_view read_until(Reader& reader, int delimiter, std::size_t most, std::string& pieces) {
  while (pieces.size() < most) {
    const std::string_view ahead = reader.buffered().substr(0, most - pieces.size());
    if (ahead.empty()) {
      const int letter = reader.get();
      if (letter != EOF) pieces += static_cast<char>(letter);
      if (letter == EOF || letter == static_cast<unsigned char>(delimiter)) break;
      continue;
    }
    const std::size_t stop = ahead.find(static_cast<char>(delimiter));
    const bool is_last = stop != std::string_view::npos;
    const std::string_view piece = is_last ? ahead.substr(0, stop + 1) : ahead;
    reader.skip(piece.size());
    if (is_last && pieces.empty()) return piece;
    pieces += piece;
    if (is_last) break;
  }
  return pieces;
}

long read_growing(const Call& call, Pointer buffer_cell, Pointer size_cell, int delimiter, Pointer handle) {
  constexpr std::size_t first_size = 120;
  Reader reader(call, handle);
  std::string pieces;
  const std::string_view line = read_until(reader, delimiter, unlimited, pieces);
  Pointer buffer = load_pointer(call, buffer_cell);
  if (is_null(buffer) || load<std::size_t>(call, size_cell) <= line.size()) {
    const std::size_t size = std::max(first_size, 2 * line.size());
    buffer = reallocate(call, buffer, size);
    if (is_null(buffer)) return EOF;
    store_pointer(call, buffer_cell, buffer);
    store(call, size_cell, size);
  }
  if (line.empty()) return EOF;
  store_string(call, buffer, line);
  return static_cast<long>(line.size());
}

/// As with gcc, only the bytes that the file really has must fit.
std::size_t read_block(const Call& call, Pointer to, std::uint64_t bytes, Pointer handle) {
  Reader reader(call, handle);
  const std::uint64_t room = std::min<std::uint64_t>(bytes, room_at(to));
  const std::size_t done =
      room == 0 ? 0 : ::fread_unlocked(writable(call, to, room), 1, room, reader.file(room));
  if (done == room && room < bytes && reader.get() != EOF) fail_argument(call, to, bytes, true);
  return done;
}

void add_opening(Table& table) {
  table.host("FILE* fopen(const char*, const char*);", [](Call& call, Pointer path, Pointer mode) {
    return handle_for(call, open_file(call, path, mode));
  });
  table.host("FILE* freopen(const char*, const char*, FILE*);",
             [](Call& call, Pointer path, Pointer mode, Pointer handle) {
               flush(call, handle);
               if (is_null(path)) return handle;
               std::FILE* file = open_file(call, path, mode);
               if (file == nullptr) return null_pointer;
               state_of(call).streams.replace(handle.address, file);
               return handle;
             });
  table.host("FILE* fdopen(int, const char*);", [](Call& call, int descriptor, Pointer mode) {
    constexpr std::array standard{standard_input, standard_output, standard_error};
    if (descriptor >= 0 && descriptor <= STDERR_FILENO)
      return standard.at(static_cast<std::size_t>(descriptor));
    Streams& streams = state_of(call).streams;
    const std::string how = copy_of_string(call, mode);
    const bool is_own = streams.remove_descriptor(descriptor);
    std::FILE* file = ::fdopen(is_own ? descriptor : -1, how.c_str());
    if (file == nullptr) set_errno(call, errno);
    if (file == nullptr && is_own) streams.add_descriptor(descriptor);
    return handle_for(call, file);
  });
  table.host("FILE* tmpfile(void);", [](Call& call) {
    return handle_for(call, state_of(call).options.allow_files ? std::tmpfile() : nullptr);
  });
  table.host("int fclose(FILE*);", [](Call& call, Pointer handle) {
    const int result = flush(call, handle);
    state_of(call).streams.close(handle.address);
    return result;
  });
  table.host("int fflush(FILE*);", [](Call& call, Pointer handle) {
    return is_null(handle) ? with_errno(call, state_of(call).streams.flush_all()) : flush(call, handle);
  });
  table.host("int fileno(FILE*);", [](Call& call, Pointer handle) {
    const OpenStream stream(call, handle);
    if (stream->role() == Stream::Role::file) return ::fileno(stream->file());
    return static_cast<int>((handle.address - Streams::input) / 16);
  });

  // A stream never uses the script's buffer, which could be freed under it.
  table.host("int setvbuf(FILE*, char*, int, size_t);",
             [](Call& call, Pointer handle, Pointer /*buffer*/, int mode, std::size_t /*size*/) {
               const OpenStream stream(call, handle);
               return is_hosts(call, *stream) ? 0 : std::setvbuf(stream->file(), nullptr, mode, BUFSIZ);
             });
  table.define(
      "void setbuf(FILE* file, char* buffer) { setvbuf(file, buffer, buffer ? _IOFBF : _IONBF, BUFSIZ); }");
  table.define("void setlinebuf(FILE* file) { setvbuf(file, 0, _IOLBF, 0); }");

  table.host("int remove(const char*);", [](Call& call, Pointer path) {
    if (!state_of(call).options.allow_files) return failure(call, EACCES);
    return with_errno(call, std::remove(copy_of_string(call, path).c_str()));
  });
  table.host("int rename(const char*, const char*);", [](Call& call, Pointer from, Pointer to) {
    if (!state_of(call).options.allow_files) return failure(call, EACCES);
    return with_errno(call,
                      std::rename(copy_of_string(call, from).c_str(), copy_of_string(call, to).c_str()));
  });
}

void add_writing(Table& table) {
  table.builtin(output, "int fputc(int, FILE*);",
                [](Call& call, int code, Pointer handle) { return put_character(call, code, handle); });
  table.define("int putc(int code, FILE* file) { return fputc(code, file); }");
  table.builtin(output, "int putchar(int);",
                [](Call& call, int code) { return put_character(call, code, standard_output); });
  table.builtin(output, "int fputs(const char*, FILE*);", [](Call& call, Pointer text, Pointer handle) {
    return write_text(call, handle, string_at(call, text)) < 0 ? EOF : 1;
  });
  table.builtin(output, "int puts(const char*);", [](Call& call, Pointer text) {
    return write_text(call, standard_output, copy_of_string(call, text) + '\n');
  });
  table.host(
      "size_t fwrite(const void*, size_t, size_t, FILE*);",
      [](Call& call, Pointer from, std::size_t size, std::size_t count, Pointer handle) -> std::size_t {
        const std::uint64_t bytes = total_bytes(count, size);
        const std::size_t done = OpenStream(call, handle).write({readable(call, from, bytes), bytes});
        if (done < bytes) set_errno(call, errno);
        return size == 0 ? 0 : done / size;
      });
  table.host("void perror(const char*);", [](Call& call, Pointer label) {
    std::string text = is_null(label) ? "" : copy_of_string(call, label);
    if (!text.empty()) text += ": ";
    write_text(call, standard_error, text + error_text(load<int>(call, errno_cell(call))) + '\n');
  });
}

void add_reading(Table& table) {
  table.host("int fgetc(FILE*);", [](Call& call, Pointer handle) { return get_character(call, handle); });
  table.define("int getc(FILE* file) { return fgetc(file); }");
  table.define("int getchar(void) { return fgetc(stdin); }");
  table.host("int ungetc(int, FILE*);", [](Call& call, int code, Pointer handle) {
    // C promises room for one character. glibc would take any number.
    constexpr std::size_t most_unread = 1 << 20;
    Reader reader(call, handle);
    return reader.buffered().size() > most_unread ? EOF : std::ungetc(code, reader.file(0));
  });
  table.host("char* fgets(char*, int, FILE*);", [](Call& call, Pointer buffer, int size, Pointer handle) {
    if (size <= 0) return null_pointer;
    Reader reader(call, handle);
    std::string pieces;
    const std::string_view line = read_until(reader, '\n', static_cast<std::size_t>(size) - 1, pieces);
    if (line.empty() && size > 1) return null_pointer;
    store_string(call, buffer, line);
    return buffer;
  });
  table.host("ssize_t getdelim(char**, size_t*, int, FILE*);",
             [](Call& call, Pointer buffer, Pointer size, int delimiter, Pointer handle) {
               return read_growing(call, buffer, size, delimiter, handle);
             });
  table.host("ssize_t getline(char**, size_t*, FILE*);",
             [](Call& call, Pointer buffer, Pointer size, Pointer handle) {
               return read_growing(call, buffer, size, '\n', handle);
             });
  table.host("size_t fread(void*, size_t, size_t, FILE*);",
             [](Call& call, Pointer to, std::size_t size, std::size_t count, Pointer handle) -> std::size_t {
               return size == 0 ? 0 : read_block(call, to, total_bytes(count, size), handle) / size;
             });
}

void add_positions(Table& table) {
  table.host("int fseek(FILE*, long, int);", [](Call& call, Pointer handle, long offset, int origin) {
    const OpenStream stream(call, handle);
    if (is_hosts(call, *stream)) return failure(call, ESPIPE);
    return with_errno(call, std::fseek(stream->file(), offset, origin));
  });
  table.host("long ftell(FILE*);", [](Call& call, Pointer handle) {
    return with_errno(call, std::ftell(OpenStream(call, handle)->file()));
  });
  table.define("int fseeko(FILE* file, off_t offset, int origin) { return fseek(file, offset, origin); }");
  table.define("off_t ftello(FILE* file) { return ftell(file); }");
  table.define("void rewind(FILE* file) { fseek(file, 0, SEEK_SET); clearerr(file); }");
  table.define("typedef struct { long __offset, __state; } fpos_t;");
  table.define(
      "int fgetpos(FILE* file, fpos_t* place) { return (place->__offset = ftell(file)) < 0 ? -1 : 0; }");
  table.define(
      "int fsetpos(FILE* file, const fpos_t* place) { return fseek(file, place->__offset, SEEK_SET); }");

  table.host("int feof(FILE*);",
             [](Call& call, Pointer handle) { return ::feof_unlocked(Reader(call, handle).file(0)); });
  table.host("int ferror(FILE*);",
             [](Call& call, Pointer handle) { return std::ferror(OpenStream(call, handle)->file()); });
  table.host("void clearerr(FILE*);", [](Call& call, Pointer handle) {
    const OpenStream stream(call, handle);
    std::clearerr(is_hosts(call, *stream) ? stream->input() : stream->file());
  });
}

}  // namespace

void add_files(Table& table) {
  // The standard streams are constants, so that a kernel can name them.
  table.header("stdio.h", R"(
#include <stddef.h>
#define stdin ((FILE*)0x0E00000000000000)
#define stdout ((FILE*)0x0E00000000000010)
#define stderr ((FILE*)0x0E00000000000020)
#define EOF (-1)
#define BUFSIZ 8192
#define FILENAME_MAX 4096
#define FOPEN_MAX 16
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
#define _IOFBF 0
#define _IOLBF 1
#define _IONBF 2
)");
  table.define("typedef struct _IO_FILE FILE;");
  add_opening(table);
  add_writing(table);
  add_reading(table);
  add_positions(table);
  table.borrow_pointers("fread fwrite");
}

}  // namespace accsh::stdlib
