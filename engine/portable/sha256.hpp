#pragma once

#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace millrace::portable {

class Sha256 {
 public:
  Sha256();
  ~Sha256();

  void add(std::string_view bytes);
  /// 64 hex digits. Call it once.
  std::string finish();

 private:
  std::unique_ptr<SHA256state_st> state_;
};

}  // namespace millrace::portable
