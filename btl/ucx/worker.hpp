// A UCX context with its worker, and its connections.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "btl/network.hpp"
#include "btl/ucx/library.hpp"
#include "btl/ucx/plan.hpp"

namespace farside {

// UCX_TLS and UCX_NET_DEVICES, from the environment or from ucx.conf, and UCX's version.
UcxSituation read_ucx_situation();

struct UcxUnmap {
  void operator()(ucp_mem_h mapping) const { ucx().ucp_mem_unmap(context, mapping); }
  ucp_context_h context;
};
using UcxMapping = std::unique_ptr<ucp_mem, UcxUnmap>;

class UcxWorker {
 public:
  // Each request starts with room for one pointer.
  UcxWorker(uint64_t features, const UcxSettings& settings, JobShape job);

  ucp_context_h context() const { return context_.get(); }
  ucp_worker_h handle() const { return worker_.get(); }
  Bytes address() const { return address_; }
  int wake_descriptor() const { return wake_descriptor_; }

  ucs_status_t map(AddressRange memory, UcxMapping& mapping) const;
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
  bool is_open() const { return endpoint_ != nullptr; }
  void note_failure(ucs_status_t status) const { on_failure_(status); }
  // Its requests end in the next polls.
  void close();
  // Polls the worker.
  void await_closed();

 private:
  const UcxWorker& worker_;
  OnFailure on_failure_;
  ucp_ep_h endpoint_ = nullptr;
  void* closing_ = nullptr;
};

}  // namespace farside
