// Remembers what the ranks told one another while they got a call ready.

#ifndef HALOCLINE_RUNTIME_MPI_MINUTES_H
#define HALOCLINE_RUNTIME_MPI_MINUTES_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace halocline::mpi {

/// What one rank gave to each collective operation of a meeting, and what it
/// got. If every rank would give the same again, each would get the same, so
/// they need not meet.
class Minutes {
public:
  /// Forgets the last meeting.
  void clear();
  void add(const void *bytes, size_t count);

  void rewind() { position = 0; }
  /// Reads on, and throws unless it finds these bytes.
  void expect(const void *bytes, size_t count);
  void read(void *bytes, size_t count);

  /// The meeting's number, which is the same on all its ranks. It is 0 unless
  /// the meeting came to an end.
  uint64_t meeting = 0;

private:
  const char *take(size_t count);

  std::vector<char> text;
  size_t position = 0;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_MINUTES_H
