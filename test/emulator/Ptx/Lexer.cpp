// Splits PTX text into words and punctuation.

#include "Ptx/Lexer.h"

#include "Failure.h"

#include <algorithm>
#include <charconv>

namespace halocline::emulator {

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isWordCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$' || c == '%' || c == '.';
}

void Lexer::skip(std::size_t count) {
  count = std::min(count, rest.size());
  for (char c : rest.substr(0, count)) {
    if (static_cast<unsigned char>(c) > 127) {
      consumedLine = tokenLine;
      fail(Status::InvalidPtx, "PTX is ASCII, comments included");
    }
    tokenLine += c == '\n';
  }
  rest.remove_prefix(count);
}

void Lexer::advance() {
  consumedLine = tokenLine;
  auto through = [&](std::string_view end, std::size_t from) {
    return std::min(rest.find(end, from), rest.size()) + end.size();
  };
  while (true) {
    skip(rest.find_first_not_of(" \t\r\n"));
    if (rest.substr(0, 2) == "//")
      skip(through("\n", 2));
    else if (rest.substr(0, 2) == "/*")
      skip(through("*/", 2));
    else
      break;
  }
  std::size_t length =
      std::find_if_not(rest.begin(), rest.end(), isWordCharacter) -
      rest.begin();
  if (length == 0)
    length = rest.substr(0, 1) == "\"" ? through("\"", 1) : 1;
  token = rest.substr(0, length);
  skip(length);
}

std::string_view Lexer::next() {
  if (token.empty())
    fail(Status::InvalidPtx, "the text ends early");
  std::string_view consumed = token;
  advance();
  return consumed;
}

bool Lexer::accept(std::string_view wanted) {
  if (token != wanted)
    return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view wanted) {
  if (!accept(wanted))
    fail(Status::InvalidPtx, "expected '", wanted, "', found '", token, "'");
}

bool Lexer::atNumber() const {
  return !token.empty() && (isDigit(token[0]) || token[0] == '-');
}

std::uint64_t Lexer::number() {
  bool negative = accept("-");
  std::string_view word = next(), digits = word;
  if (digits.back() == 'U')
    digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    base = isDigit(digits[1]) ? 8 : 0;
    if (std::string_view("xXfFdD").find(digits[1]) != std::string_view::npos)
      base = 16;
    digits.remove_prefix(base == 16 ? 2 : 1);
  }
  std::uint64_t value = 0;
  const char *begin = digits.data(), *end = begin + digits.size();
  auto [stop, error] = std::from_chars(begin, end, value, base ? base : 10);
  if (error != std::errc() || stop != end)
    fail(Status::InvalidPtx, "expected a number, found '", word, "'");
  return negative ? 0 - value : value;
}

void Lexer::skipLine() {
  for (unsigned current = consumedLine; !token.empty() && tokenLine == current;)
    advance();
}

} // namespace halocline::emulator
