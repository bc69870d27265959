// libfabric's objects for one process: a reliable datagram endpoint, its queue, and the memory that it may reach.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <unordered_set>
#include <vector>

#include "btl/ofi/provider.hpp"
#include "btl/rdma/memory.hpp"

namespace farside::ofi {

class Port final : public rdma::Pinner {
 public:
  explicit Port(const NetworkSetup& setup);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() = default;

  const fi_info& info() const { return *info_; }
  // "cxi on cxi0"
  std::string describe() const;
  bool has_rdma() const { return (info_->caps & FI_RMA) != 0; }
  // Otherwise peers address registered memory by offsets.
  bool takes_virtual_addresses() const { return needs(FI_MR_VIRT_ADDR); }
  size_t longest_message() const { return longest_message_; }
  size_t longest_transfer() const { return longest_transfer_; }

  fid_ep* endpoint() const { return endpoint_.get(); }
  fid_cq* queue() const { return queue_.get(); }
  std::vector<std::byte> name() const;
  fi_addr_t add_peer(Bytes name);
  Ref<rdma::PinnedMemory> pin(AddressRange memory, rdma::Use use) override;

  Btl::Rest prepare_to_sleep();
  int wake_descriptor() const { return wake_descriptor_; }

  // After this the provider touches no buffer.
  void close_endpoint();

 private:
  class Region;

  bool needs(int mode) const { return (info_->domain_attr->mr_mode & mode) != 0; }
  void open_queue();
  void open_endpoint();
  size_t size_option(int name) const;
  int register_memory(AddressRange memory, rdma::Use use, Owned<fid_mr>& region);

  Owned<fi_info> info_;
  Owned<fid_fabric> fabric_;
  Owned<fid_domain> domain_;
  Owned<fid_av> peers_;
  Owned<fid_cq> queue_;
  Owned<fid_ep> endpoint_;
  std::unordered_set<Region*> bound_to_endpoint_;
  File silent_descriptor_;  // Stands in if the provider cannot wake a thread.
  int wake_descriptor_ = -1;
  size_t longest_message_ = 0;
  size_t longest_transfer_ = 0;
};

}  // namespace farside::ofi
