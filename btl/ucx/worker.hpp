// A UCX context with its worker, and its connections.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "btl/btl.hpp"
#include "btl/ucx/library.hpp"

namespace farside {

class UcxWorker {
 public:
  using Settings = std::vector<std::pair<std::string, std::string>>;

  // The settings override the environment.
  UcxWorker(uint64_t features, const Settings& settings);

  ucp_context_h context() const { return context_.get(); }
  ucp_worker_h handle() const { return worker_.get(); }
  Bytes address() const { return address_; }
  int wake_descriptor() const { return wake_descriptor_; }

  int poll() const { return static_cast<int>(ucx().ucp_worker_progress(handle())); }
  Btl::Rest prepare_to_sleep() const;

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

  Owned<ucp_context_h> context_{nullptr, ucx().ucp_cleanup};
  Owned<ucp_worker_h> worker_{nullptr, ucx().ucp_worker_destroy};
  std::vector<std::byte> address_;
  int wake_descriptor_ = -1;
};

class UcxConnection {
 public:
  using OnFailure = std::function<void(ucs_status_t)>;

  // Throws if no transport reaches the address.
  UcxConnection(const UcxWorker& worker, Bytes address, OnFailure on_failure);
  UcxConnection(const UcxConnection&) = delete;
  UcxConnection& operator=(const UcxConnection&) = delete;
  ~UcxConnection();

  ucp_ep_h handle() const { return endpoint_; }
  void note_failure(ucs_status_t status) const { on_failure_(status); }
  // The transports and devices that it uses.
  std::vector<std::string> lanes() const;

 private:
  const UcxWorker& worker_;
  OnFailure on_failure_;
  ucp_ep_h endpoint_ = nullptr;
};

// Whether UCX_TLS, if it is set, lets UCX use one of the transports whose names begin so.
bool ucx_may_use(std::initializer_list<std::string_view> transports);

}  // namespace farside
