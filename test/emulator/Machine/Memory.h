// Emulated memory: allocations, and the device's address space.

#ifndef HALOCLINE_EMULATOR_MACHINE_MEMORY_H
#define HALOCLINE_EMULATOR_MACHINE_MEMORY_H

#include <cstdint>
#include <map>
#include <vector>

namespace halocline::emulator {

/// Repeated, this byte is a NaN of either width and the integer -1.
constexpr std::uint8_t poisonByte = 0xFF;
constexpr std::uint64_t poisonWord = ~std::uint64_t{0};

/// A run of bytes that starts as poison. A large one takes host memory only
/// where it is touched.
class Allocation {
public:
  enum class Kind : std::uint8_t { Device, Pinned, Global, Constant, OnChip };

  Allocation(Kind kind, std::uint64_t size);
  Allocation(const Allocation &) = delete;
  Allocation &operator=(const Allocation &) = delete;
  ~Allocation();

  bool holds(std::uint64_t address, std::uint64_t bytes) const {
    return bytes <= size && address - base <= size - bytes;
  }

  /// Where the host keeps a range that this allocation holds.
  std::uint8_t *data(std::uint64_t address, std::uint64_t bytes) {
    if (!pendingFill.empty())
      materialize(address - base, bytes);
    return storage + (address - base);
  }

  void fill(std::uint64_t address, std::uint64_t bytes, std::uint8_t value);

  const Kind kind;
  const std::uint64_t size;
  std::uint64_t base = 0;
  /// No other allocation ever has the same.
  std::uint64_t id = 0;
  std::uintptr_t context = 0;

private:
  void materialize(std::uint64_t offset, std::uint64_t bytes);

  std::uint8_t *storage = nullptr;
  /// For each chunk, the byte that it holds but has not been written with, or
  /// -1. Empty unless the allocation is sparse.
  std::vector<std::int16_t> pendingFill;
};

/// Device addresses are never reused, lie far apart, and are not valid host
/// addresses, so a stale, wrapped or host-side access cannot succeed.
class Memory {
public:
  static constexpr std::uint64_t capacity = std::uint64_t{80} << 30;

  Allocation &allocate(Allocation::Kind kind, std::uint64_t size,
                       std::uintptr_t context);
  void free(std::uint64_t base);
  void freeContext(std::uintptr_t context);

  /// The allocation that holds `address`, or null.
  Allocation *find(std::uint64_t address);
  /// The allocation that holds the whole range; fails if there is none.
  Allocation &require(std::uint64_t address, std::uint64_t bytes);

  static bool isDeviceAddress(std::uint64_t address) {
    return address >= firstAddress;
  }
  std::uint64_t liveAllocations() const { return allocations.size(); }
  std::uint64_t liveBytes() const { return bytesInUse; }

private:
  static constexpr std::uint64_t firstAddress = std::uint64_t{1} << 54;

  std::map<std::uint64_t, Allocation> allocations;
  std::uint64_t nextAddress = firstAddress;
  std::uint64_t bytesInUse = 0;
};

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_MACHINE_MEMORY_H
