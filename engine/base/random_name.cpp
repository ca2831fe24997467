#include <millrace/engine/base/random_name.hpp>

#include <sys/random.h>

#include <cerrno>
#include <system_error>

namespace millrace {

std::string random_name(size_t length) {
  std::string name(length, '\0');
  if (getentropy(name.data(), length) != 0) throw std::system_error(errno, std::generic_category(), "getentropy");
  for (char& digit : name) digit = "0123456789abcdef"[digit & 15];
  return name;
}

}  // namespace millrace
