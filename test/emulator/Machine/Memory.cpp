// Emulated memory: allocations, and the device's address space.

#include "Machine/Memory.h"

#include "Failure.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

namespace halocline::emulator {

constexpr std::uint64_t chunkBytes = 64 << 10;
constexpr std::uint64_t sparseAbove = 16 << 20;
constexpr std::uint64_t addressGap = std::uint64_t{1} << 35;
/// All that the Driver API promises; addresses are aligned to no more.
constexpr std::uint64_t alignment = 256;

static std::uint64_t roundUp(std::uint64_t value, std::uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

Allocation::Allocation(Kind kind, std::uint64_t size) : kind(kind), size(size) {
  if (size > sparseAbove && kind != Kind::Pinned) {
    pendingFill.assign(roundUp(size, chunkBytes) / chunkBytes, poisonByte);
    void *pages =
        mmap(nullptr, pendingFill.size() * chunkBytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
      fail(Status::OutOfMemory, "the host cannot map ", size, " bytes");
    storage = static_cast<std::uint8_t *>(pages);
    return;
  }
  storage = static_cast<std::uint8_t *>(
      std::aligned_alloc(alignment, roundUp(size + 1, alignment)));
  if (!storage)
    fail(Status::OutOfMemory, "the host cannot allocate ", size, " bytes");
  std::memset(storage, poisonByte, size);
}

Allocation::~Allocation() {
  if (pendingFill.empty())
    std::free(storage);
  else
    munmap(storage, pendingFill.size() * chunkBytes);
}

void Allocation::materialize(std::uint64_t offset, std::uint64_t bytes) {
  for (std::uint64_t chunk = offset / chunkBytes;
       chunk * chunkBytes < offset + bytes; ++chunk) {
    if (pendingFill[chunk] < 0)
      continue;
    std::memset(storage + chunk * chunkBytes, pendingFill[chunk], chunkBytes);
    pendingFill[chunk] = -1;
  }
}

void Allocation::fill(std::uint64_t address, std::uint64_t bytes,
                      std::uint8_t value) {
  while (bytes != 0) {
    std::uint64_t offset = address - base;
    std::uint64_t run = std::min(bytes, chunkBytes - offset % chunkBytes);
    if (run == chunkBytes && !pendingFill.empty())
      pendingFill[offset / chunkBytes] = value;
    else
      std::memset(data(address, run), value, run);
    address += run;
    bytes -= run;
  }
}

Allocation &Memory::allocate(Allocation::Kind kind, std::uint64_t size,
                             std::uintptr_t context) {
  if (size == 0)
    fail(Status::InvalidValue, "an allocation cannot be empty");
  if (size > capacity - bytesInUse)
    fail(Status::OutOfMemory, size, " bytes were asked for and ",
         capacity - bytesInUse, " are free");
  std::uint64_t base = nextAddress + alignment;
  Allocation &made = allocations.try_emplace(base, kind, size).first->second;
  made.context = context;
  made.id = (base - firstAddress) / addressGap + 1;
  nextAddress += roundUp(size, addressGap) + addressGap;
  bytesInUse += size;
  if (kind == Allocation::Kind::Pinned) {
    // Pinned memory has one address on both sides: the host's.
    auto node = allocations.extract(base);
    base = node.key() = reinterpret_cast<std::uintptr_t>(made.data(0, size));
    allocations.insert(std::move(node));
  }
  made.base = base;
  return made;
}

void Memory::free(std::uint64_t base) {
  bytesInUse -= allocations.at(base).size;
  allocations.erase(base);
}

void Memory::freeContext(std::uintptr_t context) {
  for (auto next = allocations.begin(); next != allocations.end();) {
    const Allocation &allocation = (next++)->second;
    if (allocation.context == context)
      free(allocation.base);
  }
}

Allocation *Memory::find(std::uint64_t address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  Allocation &allocation = std::prev(after)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}

Allocation &Memory::require(std::uint64_t address, std::uint64_t bytes) {
  Allocation *found = find(address);
  if (found && found->holds(address, bytes))
    return *found;
  auto near = allocations.lower_bound(address - addressGap / 2);
  if (!found && isDeviceAddress(address) && near != allocations.end() &&
      near->first < address + addressGap / 2)
    found = &near->second;
  if (found)
    fail(Status::IllegalAddress, "out of bounds: ", bytes, " bytes at offset ",
         static_cast<std::int64_t>(address - found->base),
         " of an allocation of ", found->size, " bytes");
  fail(Status::IllegalAddress, "out of bounds: ", bytes, " bytes at ",
       hex(address), ", which is in no live allocation");
}

} // namespace halocline::emulator
