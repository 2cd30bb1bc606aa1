// Splits PTX text into words and punctuation.

#ifndef HALOCLINE_EMULATOR_PTX_LEXER_H
#define HALOCLINE_EMULATOR_PTX_LEXER_H

#include <cstdint>
#include <string_view>

namespace halocline::emulator {

/// A word keeps its dots: `ld.global.b64`, `%tid.x` and `.reg` are one token.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) { advance(); }

  /// The next token; empty at the end.
  std::string_view peek() const { return token; }
  /// Consumes a token, and fails at the end of the text.
  std::string_view next();
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);

  bool atNumber() const;
  /// The bits of an integer or of a `0f` or `0d` literal.
  std::uint64_t number();
  void skipLine();

  /// The line of the last token consumed.
  unsigned line() const { return consumedLine; }

private:
  void advance();
  void skip(std::size_t count);

  std::string_view rest, token;
  unsigned tokenLine = 1, consumedLine = 1;
};

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_PTX_LEXER_H
