// Carries out the steps by which a run watches itself.

#include "Runtime/Inspector.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

using namespace halocline;

/// Visits the elements with the first dimension fastest, until `visit` is true.
template <typename T, typename Visit>
static bool anyOf(const Array &array, Visit visit) {
  for (int64_t l = 0; l < array.extents[3]; ++l)
    for (int64_t k = 0; k < array.extents[2]; ++k)
      for (int64_t j = 0; j < array.extents[1]; ++j)
        for (int64_t i = 0; i < array.extents[0]; ++i)
          if (visit(*reinterpret_cast<const T *>(array.at(i, j, k, l)),
                    Quad{i, j, k, l}))
            return true;
  return false;
}

template <typename T>
static bool findFirst(const Array &array, Quad &index, double &value) {
  // Nearly every search finds nothing, and may go in the order of memory.
  Array inOrder = array, unused = array;
  simplifyPair(inOrder, unused);
  return anyOf<T>(inOrder, [](T x, Quad) { return !std::isfinite(x); }) &&
         anyOf<T>(array, [&](T x, Quad at) {
           index = at;
           value = x;
           return !std::isfinite(x);
         });
}

Inspector::Finding Inspector::search(const Buffer &buffer) {
  Finding finding;
  if (buffer.box.isEmpty())
    return finding;
  Array array = buffer.asArray(Device::Cpu);
  if (frame.plan.module.target != Device::Cpu) {
    uintptr_t begin = array.begin();
    copy.resize(array.end() - begin);
    executor.read(copy.data(), begin, static_cast<int64_t>(copy.size()));
    array.data += reinterpret_cast<uintptr_t>(copy.data()) - begin;
  }
  executor.wait();
  finding.exists = array.type == ElementType::F32
                       ? findFirst<float>(array, finding.index, finding.value)
                       : findFirst<double>(array, finding.index, finding.value);
  for (int axis = 0; axis < kMostDimensions; ++axis)
    finding.index[axis] += buffer.box.low[axis];
  return finding;
}

void Inspector::startRun() {
  warnings.clear();
  given.clear();
  kind.reset();
  passes.clear();
}

bool Inspector::inspect(const Inspect &step, const mpi::Communicator *ranks) {
  Buffer part = frame.buffers[step.buffer];
  const Entry &entry = frame.plan.entry;
  for (int axis = 0; axis < kMostDimensions; ++axis) {
    int64_t &low = part.box.low[axis], &high = part.box.high[axis];
    low = std::max(low, frame.value(step.box[axis].low));
    high = std::min(high, frame.value(step.box[axis].high));
    if (axis != kBatchAxis && entry.split[axis] && part.hasAxis[axis]) {
      low = std::max(low, frame.share.low[axis]);
      high = std::min(high, frame.share.high[axis]);
    }
  }
  Finding first = search(part);
  if (ranks)
    for (const Finding &other : ranks->gather(first))
      if (other.exists &&
          (!first.exists || std::lexicographical_compare(
                                other.index.rbegin(), other.index.rend(),
                                first.index.rbegin(), first.index.rend())))
        first = other;
  if (!first.exists)
    return true;

  std::string axes, indices;
  for (int axis = 0; axis < kMostDimensions; ++axis) {
    if (!part.hasAxis[axis])
      continue;
    axes += concat({axes.empty() ? "" : ", ", axisName(axis)});
    indices += concat({indices.empty() ? "" : ", ", first.index[axis]});
  }
  const char *what = std::isnan(first.value) ? "a NaN"
                     : first.value > 0       ? "an infinity"
                                             : "a negative infinity";
  kind = Fault::NotFinite;
  fault = concat({step.place, what, " is stored in '", step.name, "'"});
  if (!axes.empty())
    fault += concat({" at (", axes, ") = (", indices, ")"});
  return false;
}

void Inspector::notePass(int64_t pass) {
  if (hasFault())
    passes.push_back(pass);
}

void Inspector::throwAnyFault() const {
  if (!kind)
    return;
  std::string message = fault;
  for (size_t level = 0; level < passes.size(); ++level)
    message += concat({", in pass ", passes[level],
                       level ? " of the loop round that" : " of its loop"});
  throw Error(*kind, message);
}

template <typename T>
T Inspector::fetch(BufferId id) {
  T number;
  executor.read(&number, frame.buffers[id].origin, sizeof number);
  executor.wait();
  return number;
}

template <typename Choose>
std::string Inspector::spell(const Notice &notice, Choose choose) {
  std::string message = notice.text.front();
  for (size_t i = 0; i < notice.values.size(); ++i) {
    int64_t bits = choose(fetch<int64_t>(notice.values[i]));
    if (frame.buffers[notice.values[i]].type == ElementType::I64) {
      message += std::to_string(bits);
    } else {
      double real;
      std::memcpy(&real, &bits, sizeof real);
      char digits[32];
      std::snprintf(digits, sizeof digits, "%g", real);
      message += digits;
    }
    message += notice.text[i + 1];
  }
  return message;
}

bool Inspector::check(const Fail &step, const mpi::Communicator *ranks) {
  auto gather = [&](auto own) {
    return ranks ? ranks->gather(own) : std::vector{own};
  };
  auto holds = static_cast<uint64_t>(fetch<uint8_t>(step.condition));
  uint64_t anywhere = holds;
  if (ranks)
    ranks->combine(&anywhere, 1, /*isSum=*/false);
  if (!anywhere)
    return true;
  // All tell of the first rank that has failed.
  std::vector<uint64_t> all = gather(holds);
  auto first = std::max_element(all.begin(), all.end()) - all.begin();
  kind = Fault::NoDerivative;
  fault = spell(step, [&](int64_t own) { return gather(own)[first]; });
  return false;
}

void Inspector::warn(const Warn &step) {
  if (std::count(given.begin(), given.end(), &step) ||
      !fetch<uint8_t>(step.condition))
    return;
  given.push_back(&step);
  warnings += spell(step, [](int64_t own) { return own; }) + "\n";
}
