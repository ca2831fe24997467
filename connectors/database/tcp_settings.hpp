#pragma once

#include <array>

namespace millrace::database {

struct TcpSetting {
  /// libpq's.
  const char* name;
  int usual;
};

/// With these a peer that has vanished is noticed within a minute. Keepalives are sent only while all data is
/// acknowledged, so a write needs the last.
inline constexpr std::array<TcpSetting, 4> kTcpSettings{
    {{"keepalives_idle", 30}, {"keepalives_interval", 10}, {"keepalives_count", 3}, {"tcp_user_timeout", 60'000}}};

}  // namespace millrace::database
