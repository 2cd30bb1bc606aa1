// The exception that carries a failure up to the C interface.

#ifndef HALOCLINE_MODULE_ERROR_H
#define HALOCLINE_MODULE_ERROR_H

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace halocline {

/// The values are those of `hc_status`.
enum class Fault : int32_t {
  Compile = 1,
  Argument,
  Module,
  Device,
  Memory,
  Io,
  Interrupted,
  NotFinite,
  NoDerivative,
};

class Error : public std::runtime_error {
public:
  Error(Fault fault, const std::string &message)
      : std::runtime_error(message), fault(fault) {}
  Fault fault;
};

/// One piece of a message: text or an integer.
struct Piece {
  Piece(const char *text) : text(text) {}
  Piece(const std::string &text) : text(text) {}
  Piece(std::string_view text) : text(text) {}
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Piece(T number) : number(static_cast<int64_t>(number)), isNumber(true) {}

  std::string_view text;
  int64_t number = 0;
  bool isNumber = false;
};

std::string concat(std::initializer_list<Piece> pieces);

/// Throws an Error whose message is the pieces in a row.
[[noreturn]] void fail(Fault fault, std::initializer_list<Piece> pieces);

} // namespace halocline

#endif // HALOCLINE_MODULE_ERROR_H
