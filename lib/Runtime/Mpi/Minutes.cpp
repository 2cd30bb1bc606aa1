// Keeps the bytes of a meeting in the order in which they passed.

#include "Runtime/Mpi/Minutes.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

using namespace halocline::mpi;

[[noreturn]] static void depart() {
  throw std::runtime_error("the call has changed since the ranks last met");
}

void Minutes::clear() {
  meeting = 0;
  text.clear();
}

void Minutes::add(const void *bytes, size_t count) {
  const auto *first = static_cast<const char *>(bytes);
  text.insert(text.end(), first, first + count);
}

const char *Minutes::take(size_t count) {
  if (count > text.size() - position)
    depart();
  return text.data() + std::exchange(position, position + count);
}

void Minutes::expect(const void *bytes, size_t count) {
  const char *held = take(count);
  if (!std::equal(held, held + count, static_cast<const char *>(bytes)))
    depart();
}

void Minutes::read(void *bytes, size_t count) {
  std::copy_n(take(count), count, static_cast<char *>(bytes));
}
