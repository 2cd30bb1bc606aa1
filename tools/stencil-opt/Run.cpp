// Copies each file into the layout that its field has, and calls the C API.
#include "stencil-opt/Run.h"

#include "CAPI/halocline.h"
#include "Compiler/Emit/Names.h"
#include "Module/Format.h"
#include "Runtime/Array.h"
#include "stencil-opt/Npy.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <charconv>
#include <numeric>

using namespace llvm;
using namespace halocline;

static Error check(hc_status status) {
  return status ? createStringError(hc_last_error()) : Error::success();
}

template <typename T>
static std::string bytesOf(T number) {
  return {reinterpret_cast<const char *>(&number), sizeof number};
}

template <typename T>
static std::optional<std::string> parseAs(StringRef text) {
  T number;
  text.consume_front("+");
  auto [end, code] = std::from_chars(text.begin(), text.end(), number);
  if (code != std::errc() || end != text.end())
    return std::nullopt;
  return bytesOf(number);
}

/// The bytes of the number of this type that `text` spells, if it spells one.
static std::optional<std::string> parseNumber(StringRef text,
                                              ElementType type) {
  switch (type) {
  case ElementType::F32:
    return parseAs<float>(text);
  case ElementType::F64:
    return parseAs<double>(text);
  case ElementType::I8:
    return parseAs<int8_t>(text);
  case ElementType::I16:
    return parseAs<int16_t>(text);
  case ElementType::I32:
    return parseAs<int32_t>(text);
  case ElementType::I64:
    return parseAs<int64_t>(text);
  case ElementType::U8:
    return parseAs<uint8_t>(text);
  case ElementType::Bool:
    break;
  }
  bool holds = text.equals_insensitive("true") || text == "1";
  if (holds || text.equals_insensitive("false") || text == "0")
    return bytesOf(holds);
  return std::nullopt;
}

static Expected<NpyArray> readArgument(const Parameter &parameter,
                                       StringRef text) {
  auto refuse = [&](const Twine &cause) {
    return createStringError("'" + text + "', which is given for '" +
                             parameter.name + "', " + cause);
  };
  const char *type = nameOf(parameter.type);
  size_t rank = parameter.dimensions.size();
  if (rank == 0) {
    if (std::optional<std::string> bytes = parseNumber(text, parameter.type))
      return NpyArray{parameter.type, {}, false, *bytes};
    if (!sys::fs::exists(text))
      return refuse(Twine("is neither a file nor a number that fits in ") +
                    type);
  }
  auto file = MemoryBuffer::getFile(text, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    return refuse("cannot be read: " + file.getError().message());
  Expected<NpyArray> array = parseNpy((*file)->getBuffer());
  if (!array)
    return refuse(toString(array.takeError()));
  if (array->type != parameter.type)
    return refuse(Twine("holds ") + nameOf(array->type) + ", but must hold " +
                  type + "; convert it with astype");
  if (array->shape.size() != rank)
    return refuse("has " + Twine(array->shape.size()) +
                  " dimensions, but must have " + Twine(rank));
  return array;
}

/// `strides` count elements.
static hc_array describe(const NpyArray &array, void *data,
                         ArrayRef<int64_t> strides, int32_t device) {
  hc_array view = {};
  view.struct_size = sizeof view;
  view.data = data;
  view.type = HC_FLOAT32 + static_cast<int32_t>(array.type);
  view.device = device;
  view.rank = static_cast<int32_t>(array.shape.size());
  for (int i = 0; i < view.rank; ++i) {
    (i < kNumAxes ? view.extents[i] : view.fourth_extent) = array.shape[i];
    (i < kNumAxes ? view.strides[i] : view.fourth_stride) =
        strides[i] * sizeOf(array.type);
  }
  return view;
}

static hc_array describe(NpyArray &array) {
  size_t rank = array.shape.size();
  SmallVector<int64_t, 4> strides(rank);
  int64_t stride = 1;
  for (size_t step = 0; step < rank; ++step) {
    size_t i = array.isFortran ? step : rank - 1 - step;
    strides[i] = stride;
    stride *= array.shape[i];
  }
  return describe(array, array.bytes.data(), strides, HC_CPU);
}

namespace {

template <auto release>
struct Releaser {
  template <typename T>
  void operator()(T *handle) const {
    release(handle);
  }
};

/// Where the elements of an array lie in a block of memory, in elements.
struct Placement {
  SmallVector<int64_t, 4> strides;
  int64_t first = 0, span = 1;
};

/// The strides that `field` has built in come first, and the others follow them
/// in order.
Expected<Placement> place(const Parameter &field, ArrayRef<int64_t> extents) {
  auto length = [&](size_t i) {
    int64_t stride = field.dimensions[i].stride;
    return stride == kDynamic ? INT64_MAX : std::abs(stride);
  };
  SmallVector<size_t, 4> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(length(a), a) < std::pair(length(b), b);
  });
  Placement result;
  result.strides.resize(extents.size());
  for (size_t i : order) {
    int64_t given = field.dimensions[i].stride;
    int64_t stride = result.strides[i] =
        given == kDynamic ? result.span : given;
    int64_t steps = extents[i] - 1;
    if (steps < 1)
      continue;
    if (std::abs(stride) < result.span ||
        std::abs(stride) > kMostBytes / 8 / extents[i])
      return createStringError(
          "the array for '" + field.name +
          "' does not fit the strides that its type gives");
    result.first -= steps * std::min<int64_t>(stride, 0);
    result.span += steps * std::abs(stride);
  }
  return result;
}

class Run {
public:
  Run(const Module &module, const Entry &entry)
      : entry(entry), device(static_cast<int32_t>(module.target)),
        views(entry.parameters.size()) {}

  Error read(ArrayRef<std::string> arguments) {
    if (arguments.size() != entry.parameters.size()) {
      auto names = map_range(entry.parameters, [](const Parameter &each) {
        return each.name + ": " + nameOf(each.type) +
               (each.dimensions.empty() ? "" : ", " + describeField(each));
      });
      return createStringError("'" + entry.name + "' takes " +
                               Twine(entry.parameters.size()) + " arguments (" +
                               join(to_vector(names), "; ") +
                               "), but --arg gives " + Twine(arguments.size()));
    }
    for (auto [parameter, text] : zip_equal(entry.parameters, arguments)) {
      if (parameter.sameAs != kNone && text != arguments[parameter.sameAs])
        return createStringError(
            "'" + parameter.name +
            "' has stencil.same_as, so it needs the file '" +
            arguments[parameter.sameAs] + "', not '" + text + "'");
      if (Error error =
              readArgument(parameter, text).moveInto(arrays.emplace_back()))
        return error;
    }
    return Error::success();
  }

  Error run(StringRef bytes) {
    hc_module *loaded = nullptr;
    if (Error error =
            check(hc_module_load_bytes(bytes.data(), bytes.size(), &loaded)))
      return error;
    hc_call *made = nullptr;
    hc_status status = hc_call_create(loaded, entry.name.c_str(), &made);
    hc_module_release(loaded);
    call.reset(made);
    if (Error error = check(status))
      return error;
    for (int32_t i = 0; i < static_cast<int32_t>(arrays.size()); ++i)
      if (Error error =
              entry.parameters[i].isField ? bindField(i) : bindNumber(i))
        return error;
    status = hc_call_run(made);
    const char *warnings = "";
    hc_call_get_warnings(made, &warnings);
    errs() << warnings;
    return check(status);
  }

  Error printResults() const {
    for (size_t i = 0; i < entry.results.size(); ++i) {
      auto index = static_cast<int32_t>(entry.parameters.size() + i);
      ElementType type = resultType(entry, i);
      double real = 0;
      int64_t whole = 0;
      if (Error error =
              check(isFloat(type) ? hc_call_get_float(call.get(), index, &real)
                                  : hc_call_get_int(call.get(), index, &whole)))
        return error;
      if (type == ElementType::Bool)
        outs() << (whole ? "true" : "false");
      else if (type == ElementType::F32)
        outs() << shortest(static_cast<float>(real));
      else
        outs() << (isFloat(type) ? shortest(real) : itostr(whole));
      outs() << '\n';
    }
    return Error::success();
  }

  Error saveFields(StringRef folder) {
    Scope scope;
    for (auto [parameter, array, view] :
         zip_equal(entry.parameters, arrays, views)) {
      if (!parameter.written || parameter.sameAs != kNone)
        continue;
      if (folder == "-") {
        errs() << "note: '" << parameter.name
               << "' is written; -o FOLDER saves it\n";
        continue;
      }
      hc_array host = describe(array);
      if (Error error = check(hc_array_copy(&host, &view, nullptr)))
        return error;
      SmallString<128> path = folder;
      sys::path::append(path, scope.declare(parameter.name) + ".npy");
      if (Error error = writeToOutput(path, [&saved = array](raw_ostream &out) {
            printNpy(saved, out);
            return Error::success();
          }))
        return error;
    }
    return Error::success();
  }

private:
  /// The fewest digits that give `number` back.
  template <typename T>
  static std::string shortest(T number) {
    char text[32];
    return {text, std::to_chars(text, std::end(text), number).ptr};
  }

  template <typename T>
  T numberAt(int32_t i) const {
    T number;
    std::memcpy(&number, arrays[i].bytes.data(), sizeof number);
    return number;
  }

  Error bindNumber(int32_t i) {
    ElementType type = arrays[i].type;
    if (isFloat(type))
      return check(hc_call_set_float(
          call.get(), i,
          type == ElementType::F32 ? numberAt<float>(i) : numberAt<double>(i)));
    return check(hc_call_set_int(call.get(), i,
                                 type == ElementType::I64 ? numberAt<int64_t>(i)
                                 : type == ElementType::I32
                                     ? numberAt<int32_t>(i)
                                     : numberAt<uint8_t>(i) != 0));
  }

  /// Fields of one layout get equal strides by taking the room of the largest.
  SmallVector<int64_t, 4> roomFor(int32_t i) const {
    SmallVector<int64_t, 4> room = arrays[i].shape;
    int32_t group = entry.parameters[i].layoutGroup;
    for (auto [other, array] : zip_equal(entry.parameters, arrays))
      if (group != kNone && other.layoutGroup == group)
        for (auto [extent, theirs] : zip(room, array.shape))
          extent = std::max(extent, theirs);
    return room;
  }

  Error bindField(int32_t i) {
    if (int32_t same = entry.parameters[i].sameAs; same != kNone)
      views[i] = views[same];
    else if (Error error = copyIn(i))
      return error;
    return check(hc_call_set_array(call.get(), i, &views[i]));
  }

  Error copyIn(int32_t i) {
    Expected<Placement> placement = place(entry.parameters[i], roomFor(i));
    if (!placement)
      return placement.takeError();
    int64_t size = sizeOf(arrays[i].type);
    hc_memory *memory = nullptr;
    if (Error error = check(
            hc_memory_create(device, -1, placement->span * size, &memory)))
      return error;
    memories.emplace_back(memory);
    char *data =
        static_cast<char *>(hc_memory_data(memory)) + placement->first * size;
    views[i] = describe(arrays[i], data, placement->strides, device);
    hc_array host = describe(arrays[i]);
    return check(hc_array_copy(&views[i], &host, nullptr));
  }

  const Entry &entry;
  int32_t device;
  /// By argument: as its file has it, and where the call finds it.
  std::vector<NpyArray> arrays;
  std::vector<hc_array> views;
  std::vector<std::unique_ptr<hc_memory, Releaser<hc_memory_release>>> memories;
  std::unique_ptr<hc_call, Releaser<hc_call_release>> call;
};

} // namespace

Error halocline::runOnFiles(StringRef bytes, const std::string &function,
                            ArrayRef<std::string> arguments, StringRef folder) {
  Module module = readModule(bytes);
  auto entry = find_if(
      module.entries, [&](const Entry &each) { return each.name == function; });
  if (entry == module.entries.end()) {
    auto names =
        map_range(module.entries, [](const Entry &each) { return each.name; });
    return createStringError("the program has no function '" + function +
                             "' to run; it has " +
                             join(to_vector(names), ", "));
  }
  if (entry->isSplit())
    return createStringError(
        "'" + function +
        "' has stencil.split, but --run uses one "
        "process; take the attribute out to run it on whole arrays");
  Run run(module, *entry);
  if (Error error = run.read(arguments))
    return error;
  if (folder != "-")
    if (std::error_code code = sys::fs::create_directories(folder))
      return createFileError(folder, code);
  if (Error error = run.run(bytes))
    return error;
  if (Error error = run.saveFields(folder))
    return error;
  return run.printResults();
}
