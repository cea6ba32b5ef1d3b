#pragma once

#include <memory>
#include <string>

#include "bench/lab.h"
#include "http/url.h"

namespace safegate::bench {

// An nginx that passes every request on to one target, from a free loopback port. It and its folder go when this does.
struct Nginx {
  // If `program` is empty, it is Debian's nginx or the one in PATH.
  static Result<Nginx> start(Lab& lab, const std::string& program, const Plan& plan, const net::Address& target);

  std::unique_ptr<Scratch> folder;
  std::unique_ptr<Process> process;
  std::shared_ptr<const http::Origin> intake;
};

}  // namespace safegate::bench
