// Builds the messages of errors.

#include "Module/Error.h"

using namespace halocline;

std::string halocline::concat(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece &piece : pieces) {
    if (piece.isNumber)
      text += std::to_string(piece.number);
    else
      text += piece.text;
  }
  return text;
}

void halocline::fail(Fault fault, std::initializer_list<Piece> pieces) {
  throw Error(fault, concat(pieces));
}
