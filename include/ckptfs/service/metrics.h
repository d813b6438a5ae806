#pragma once

#include <memory>
#include <string>

#include "ckptfs/base/result.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::service {

// "9477", "0.0.0.0:9477" or "[::1]:9477", as an address and a port. A bare port is on loopback.
Result<std::string> parse_listen_address(const std::string& text);

// Serves a volume's figures to Prometheus at /metrics, for as long as it exists. A request never
// waits for the store's bucket or database.
class MetricsServer {
 public:
  static Result<std::unique_ptr<MetricsServer>> start(volume::Volume& volume,
                                                      const std::string& mountpoint,
                                                      const std::string& address);
  virtual ~MetricsServer() = default;
};

}  // namespace ckptfs::service
