#include "functions/checked.h"

#include "common/error.h"

namespace headrace {

void throw_overflow() {
  throw Error(ErrorKind::kArithmetic, "ARITHMETIC_OVERFLOW", "The result is out of its type's range.");
}

}  // namespace headrace
