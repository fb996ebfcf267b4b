// Of <accsh.h>, the loading and saving of .npy and CSV files. The formats themselves are in data/.
#include <algorithm>
#include <array>
#include <tuple>

#include "runtime/alarm.hpp"
#include "stdlib/allocation.hpp"
#include "stdlib/array_arguments.hpp"
#include "stdlib/data/csv.hpp"
#include "stdlib/data/npy.hpp"
#include "stdlib/state.hpp"
#include "stdlib/whole_files.hpp"

namespace accsh::stdlib {
namespace {

using data::Shape;
using data::to_text;

bool is_address_of_integer(const Argument* argument) {
  return argument != nullptr && !argument->is_number() && !argument->is_indirect() &&
         !argument->is_string() && is_integer(argument->type.element);
}

void store_extent(const Call& call, const Argument& cell, std::size_t index, std::uint64_t extent) {
  const data::Element element = cell.element();
  char* to = writable(call, cell.value->pointer + index * element.bytes, element.bytes);
  if (data::store_number({.real = static_cast<long double>(extent), .is_whole = true}, element, to)) return;
  throw Fault(Kind::file, {}, "it has the extent {}, which the '{}' of argument {} cannot hold; use a 'long'",
              extent, element.name(), cell.place);
}

/// Where a load puts what it reads: in an array that exists, or in new ones, of which it reports the extents.
class Destination {
 public:
  Destination(const Call& call, Arguments& arguments, std::size_t most_arrays)
      : call_(call), arguments_(arguments) {
    const auto is_cell = [&] {
      const Argument *next = arguments.peek(), *after = arguments.peek(1);
      return next != nullptr && next->is_indirect() && (after == nullptr || !after->is_extent());
    };
    while (cells_.size() < most_arrays && is_cell()) cells_.push_back(&arguments.take());
    if (cells_.empty()) existing_ = arguments.take_array();
    while (!cells_.empty() && is_address_of_integer(arguments.peek())) extents_.push_back(&arguments.take());
  }
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  /// After a fault the new arrays were never the script's.
  ~Destination() {
    for (runtime::Allocation* block : blocks_) call_.thread->memory().release(*block, call_.site);
  }

  [[nodiscard]] std::size_t array_count() const { return existing_ ? 1 : cells_.size(); }
  [[nodiscard]] data::Element element(std::size_t array = 0) const {
    return existing_ ? existing_->element : cells_[array]->element();
  }

  /// How many axes the script has spoken of; 0 if any number will do.
  [[nodiscard]] std::size_t rank() const {
    if (existing_) return existing_->has_own_shape ? existing_->shape.size() : 0;
    const std::size_t inner = cells_.front()->extents.size();
    return std::max(extents_.size(), inner == 0 ? 0 : inner + 1);
  }

  /// Gives `fill` the memory for each array, all of this shape.
  void fill(const Shape& shape, const std::function<void(std::span<char* const>)>& fill) {
    if (existing_) {
      check_existing(shape);
      return arguments_.write(*existing_, [&](char* to) { fill({&to, 1}); });
    }
    std::vector<char*> places;
    places.reserve(cells_.size());
    for (const Argument* cell : cells_) places.push_back(make_array(*cell, shape));
    fill(places);
    for (std::size_t axis = 0; axis < extents_.size(); ++axis)
      store_extent(call_, *extents_[axis], 0, shape[axis]);
    for (std::size_t i = 0; i < cells_.size(); ++i)
      store_pointer(call_, cells_[i]->value->pointer, blocks_[i]->pointer());
    blocks_.clear();
  }

 private:
  void check_existing(const Shape& shape) const {
    const Shape& own = existing_->shape;
    if (existing_->has_own_shape ? own == shape : data::count_of(own) == data::count_of(shape)) return;
    throw Fault(Kind::file, {},
                "it holds {}, but the array is {}; give the address of a pointer to get a new one",
                to_text(shape), to_text(own));
  }

  char* make_array(const Argument& cell, const Shape& shape) {
    if (rank() != 0 && rank() != shape.size()) {
      throw Fault(
          Kind::file, {},
          "it holds {}, but the call asks for {} {}; give an extent for each, or of a CSV file choose "
          "\"column=NAME\"",
          to_text(shape), rank(), rank() == 1 ? "axis" : "axes");
    }
    if (cell.extents.size() > shape.size() ||
        !std::equal(cell.extents.rbegin(), cell.extents.rend(), shape.rbegin())) {
      throw Fault(Kind::file, {}, "it holds {}, but argument {} is for rows of {}", to_text(shape),
                  cell.place, to_text(cell.extents));
    }
    const std::uint64_t bytes = total_bytes(data::count_of(shape), cell.element().bytes);
    const Pointer block = allocate(call_, bytes);
    if (is_null(block))
      throw Fault(Kind::out_of_memory, {}, "there is no memory for {} of '{}'", to_text(shape),
                  cell.element().name());
    blocks_.push_back(runtime::allocation_of(block));
    return writable(call_, block, bytes);
  }

  const Call& call_;
  const Arguments& arguments_;
  std::optional<Array> existing_;
  std::vector<const Argument*> cells_;    ///< Addresses of the pointers to set.
  std::vector<const Argument*> extents_;  ///< Addresses of integers.
  std::vector<runtime::Allocation*> blocks_;
};

// NumPy

data::ReadBytes reader_of(InputFile& file) {
  return [&](char* to, std::size_t bytes) { return file.read(to, bytes); };
}

std::uint64_t load_npy(Call& call, Pointer path) {
  Arguments arguments(call);
  Destination destination(call, arguments, 1);
  arguments.take_options({});
  data::NpyHeader header;
  load_file(call, path, [&](InputFile& file) {
    header = data::read_npy_header(reader_of(file), file.size());
    destination.fill(header.shape, [&](std::span<char* const> places) {
      data::read_npy_elements(reader_of(file), header, destination.element(), places.front());
    });
  });
  return data::count_of(header.shape);
}

int npy_shape(Call& call, Pointer path) {
  Arguments arguments(call);
  const Argument* extents = is_address_of_integer(arguments.peek()) ? &arguments.take() : nullptr;
  arguments.take_options({});
  Shape shape;
  load_file(call, path, [&](InputFile& file) {
    shape = data::read_npy_header(reader_of(file), file.size()).shape;
    for (std::size_t axis = 0; extents != nullptr && axis < shape.size(); ++axis)
      store_extent(call, *extents, axis, shape[axis]);
  });
  return static_cast<int>(shape.size());
}

void save_npy(Call& call, Pointer path) {
  Arguments arguments(call);
  std::array<char, sizeof(runtime::Value)> scalar{};
  data::View view;
  if (arguments.peek() != nullptr && arguments.peek()->is_number()) {
    const Argument& number = arguments.take();
    view = {number.element(), {}, scalar.data()};
    std::ignore = data::store_number(number.number(), view.element, scalar.data());  // It was only promoted.
  } else {
    view = arguments.view_of(arguments.take_array());
  }
  arguments.take_options({});
  save_file(call, path, [&](const WriteBytes& write) {
    write(data::make_npy_header(view.element, view.shape));
    write(view.bytes());
  });
}

// CSV

std::optional<char> separator_in(const NamedOptions& options) {
  const auto choice = options.choice("separator", {",", ";", "|", ":", "tab", "blank"});
  if (!choice) return std::nullopt;
  return ",;|:\t "[*choice];
}

std::optional<char> decimal_mark_in(const NamedOptions& options) {
  const auto choice = options.choice("decimal", {".", ","});
  if (!choice) return std::nullopt;
  return ".,"[*choice];
}

data::CsvOptions take_csv_options(Arguments& arguments) {
  const NamedOptions options = arguments.take_options(
      {"column", "separator", "decimal", "header", "skip", "footer", "comment", "short", "text"});
  const auto header = options.choice("header", {"no", "yes"});
  return {.separator = separator_in(options),
          .decimal_mark = decimal_mark_in(options),
          .comment_mark = options.text("comment"),
          .has_header = header ? std::optional(*header == 1) : std::nullopt,
          .skipped_lines = options.count("skip").value_or(0),
          .footer_rows = options.count("footer").value_or(0),
          .skips_text = options.choice("text", {"refuse", "skip"}) == 1U,
          .fills_short_rows = options.choice("short", {"refuse", "fill"}) == 1U,
          .columns = options.all("column")};
}

/// A table of one row or one column serves where one axis is wanted.
Shape shape_for(const Destination& destination, const data::CsvTable& table) {
  const Shape whole{table.rows(), table.columns()};
  if (destination.array_count() == 1)
    return destination.rank() == 1 && std::ranges::count(whole, 1) != 0 ? Shape{data::count_of(whole)}
                                                                        : whole;
  if (destination.array_count() == table.columns()) return {table.rows()};
  throw Fault(Kind::file, {}, R"(there are {} pointers for its {} columns; pick as many with "column=NAME")",
              destination.array_count(), table.columns());
}

std::uint64_t load_csv(Call& call, Pointer path) {
  Arguments arguments(call);
  Destination destination(call, arguments, unlimited);
  data::CsvOptions options = take_csv_options(arguments);
  options.spare_bytes = room_left(call);
  Shape shape;
  load_file(call, path, [&](InputFile& file) {
    const data::CsvTable table(file.read_all(), options,
                               [&] { call.thread->runtime().alarm().check(call.site->where); });
    shape = shape_for(destination, table);
    destination.fill(shape, [&](std::span<char* const> places) {
      const std::size_t side_by_side = table.columns() / places.size();
      std::vector<data::CsvTable::Target> targets;
      for (std::size_t array = 0; array < places.size(); ++array) {
        const data::Element element = destination.element(array);
        for (std::size_t i = 0; i < side_by_side; ++i)
          targets.push_back({element, places[array] + i * element.bytes, side_by_side * element.bytes});
      }
      table.store(targets);
    });
  });
  return data::count_of(shape);
}

void save_csv(Call& call, Pointer path) {
  Arguments arguments(call);
  std::vector<data::View> views;
  std::uint64_t columns = 0;
  for (const Array& array : arguments.take_arrays()) {
    views.push_back(arguments.view_of(array));
    if (array.shape.size() > 2)
      arguments.fail(Kind::usage, "a table has one or two axes, not {}; save it as .npy",
                     to_text(array.shape));
    if (array.shape.front() != views.front().shape.front()) {
      arguments.fail(Kind::bounds, "the arrays have {} and {} rows; give their length after the last",
                     views.front().shape.front(), array.shape.front());
    }
    columns += array.shape.size() == 2 ? array.shape.back() : 1;
  }
  const NamedOptions options = arguments.take_options({"column", "separator", "decimal"});
  const char mark = decimal_mark_in(options).value_or('.');
  const data::CsvStyle style{separator_in(options).value_or(mark == ',' ? ';' : ','), mark,
                             options.all("column")};
  if (!style.headings.empty() && style.headings.size() != columns)
    arguments.fail(Kind::usage, "there are {} names for {} columns", style.headings.size(), columns);
  save_file(call, path, [&](const WriteBytes& write) { data::write_csv(views, style, write); });
}

}  // namespace

void add_data_files(Table& table) {
  table.host("size_t accsh_load_npy(const char*, ...);",
             [](Call& call, Pointer path) { return load_npy(call, path); });
  table.host("int accsh_npy_shape(const char*, ...);",
             [](Call& call, Pointer path) { return npy_shape(call, path); });
  table.host("void accsh_save_npy(const char*, ...);",
             [](Call& call, Pointer path) { save_npy(call, path); });
  table.host("size_t accsh_load_csv(const char*, ...);",
             [](Call& call, Pointer path) { return load_csv(call, path); });
  table.host("void accsh_save_csv(const char*, ...);",
             [](Call& call, Pointer path) { save_csv(call, path); });
}

}  // namespace accsh::stdlib
