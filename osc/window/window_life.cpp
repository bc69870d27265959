// Creating and closing a window.
#include <algorithm>
#include <numeric>

#include "osc/setup/agree.hpp"
#include "osc/window/window.hpp"

namespace farside {
namespace {

size_t granularity_for(const Hints& hints) {
  return hints.granularity == 0 ? kDefaultGranularity : std::max(hints.granularity, kLeastGranularity);
}

}  // namespace

std::unique_ptr<Window> Window::create(const Ref<Team>& team, const ompi::Communicator& comm,
                                       const WindowRequest& request) {
  const uint64_t token = team->next_token();
  std::unique_ptr<Window> window;
  const auto make = [&] { window.reset(new Window(team, request, token)); };

  if (request.flavor == Flavor::allocate_shared) {
    agree(comm, make);
    window->memory_.place_shared(comm, request.size, window->hints_);
  }
  std::vector<std::byte> keys;
  const std::span<const Record> records = team->exchange(comm, [&] {
    if (!window) make();
    Record record = window->describe(window->memory_.provide(request.base, request.size, window->hints_), request);
    keys = window->register_memory(record);
    return record;
  });
  if (request.flavor == Flavor::allocate || request.flavor == Flavor::allocate_shared)
    team->check_machines_can_back(records);
  window->exchange_keys(comm, records, keys);

  // The ranks have agreed, so nothing may fail from here on.
  const Guard guard(team->engine());
  window->records_.keep(records);
  window->exposure_->gate = &window->gate_.emplace(
      team->engine().agenda(), token, static_cast<Gate::Ranks&>(*window),
      Gate::Place{team->rank(), team->size(), all_share_states(records.size(), team->is_on_one_host(), window->policy_),
                  window->nic_locks_});
  if (!is_wholly_mapped(records, team->is_on_one_host(), window->policy_)) window->start_listening();
  attempt([&] { window->explain(); });
  return window;
}

Window::Window(Ref<Team> team, const WindowRequest& request, uint64_t token)
    : size_(static_cast<uint32_t>(team->size())),
      threaded_(request.threaded),
      team_(std::move(team)),
      engine_(team_->engine()),
      policy_{request.flavor, engine_.settings().cpu_atomics},
      hints_(request.read_hints()),
      granularity_(granularity_for(hints_)),
      token_(token),
      memory_(*team_, request.flavor),
      records_(size_, request.flavor == Flavor::allocate_shared ? team_->sharers() : team_->ranks_on_this_host()),
      name_(request.name) {}

Window::~Window() { leave_engine(); }

// Makes everything that a peer may use as soon as it has the record.
Record Window::describe(AddressRange memory, const WindowRequest& request) {
  const int64_t unit = request.unit;
  if (!std::in_range<int32_t>(unit) || unit <= 0) fail(Fault::displacement, "the displacement unit is ", unit);
  if (memory.end() < memory.size) fail(Fault::size, "the ", memory.size, " bytes run past the last address");
  if (!request.fast_path) throw std::bad_alloc();
  fast_ = new (request.fast_path) FastPath(*this, team_->rank(), size_);
  loaded_directly_.assign(1, team_->rank());
  if (memory_.is_one_block()) {
    loaded_directly_.resize(size_);
    std::iota(loaded_directly_.begin(), loaded_directly_.end(), 0);
  }
  state_ = make_in_shared_memory<StateRegion>("state", team_->sharers().size() * sizeof(Pairing));
  exposure_.emplace(Exposure{*state_, memory, policy_.flavor == Flavor::dynamic, size_});

  const Guard guard(engine_);
  engine_.add_inbox(token_, *this);
  return {.state = RemoteAddress::of(state_.get()),
          .memory = memory,
          .unit = static_cast<uint32_t>(unit),
          .shareable = memory_.is_shareable(memory),
          .on_device = policy_.flavor == Flavor::create && add_user_memory(memory)};
}

void Window::start_listening() {
  engine_.add_listener();
  uses_messages_ = true;
  for (const StoredFrame& frame : std::exchange(early_frames_, {})) engine_.deliver(frame.header, frame.body());
}

void Window::abandon() {
  const Guard guard(engine_);
  if (trace::enabled(trace::Topic::summary) && name_) attempt([&] { engine_.summary.add(title(), counts_); });
  name_ = nullptr;  // The host's window goes first.
  engine_.remove_inbox(token_);
  registrations_ = {};
  if (exposure_) exposure_->registered.clear();
  for (const Ref<Peer>& peer : peers_) {
    if (peer->rdma) peer->rdma->state = nullptr, peer->rdma->memory = nullptr;
  }
}

void Window::leave_engine() {
  abandon();
  const Guard guard(engine_);
  if (std::exchange(uses_messages_, false)) engine_.remove_listener();
  for (Peer* peer : std::exchange(with_channel_, {})) peer->channel.reset();
  gate_.reset();
}

// Afterwards no frame of this window is under way, so that none can reach a communicator that is gone.
void Window::close() {
  Guard guard = enter();
  require_whole();
  require_no_access_epoch("MPI_Win_free");
  if (exposed_) fail(Fault::sync, "MPI_Win_free is called inside an exposure epoch");

  for (Peer* peer : std::vector(with_channel_)) {
    Outbox& outbox = outbox_with_room(guard, *peer);
    outbox.flush();
  }
  for (Peer* peer : std::vector(with_channel_)) {
    await_mark(guard, *peer, peer->channel->outbox().flush());
    collect_refusal(*peer);
  }
  report_refusal();

  for (Peer* peer : with_channel_) peer->channel->outbox().stop_asking();
  is_closing_ = true;
  barrier(guard);
  for (Peer* peer : std::vector(with_channel_)) {
    await(guard, "the attention", peer, [&] { return peer->channel->is_drained(); });
  }
  await(guard, "the gate", nullptr, [&] { return gate_->has_sent_all() && gate_->has_received_all(); });
  guard.release();
  engine_.complete_requests();  // Nobody polls once the last window is gone.
}

void Window::set_hint(std::string_view key, std::string_view value) {
  const Guard guard = enter();
  hints_.set(key, value);
  granularity_ = granularity_for(hints_);
}

SharedView Window::shared_query(std::optional<int> rank) {
  if (policy_.flavor == Flavor::dynamic) fail(Fault::flavor, "a dynamic window has no memory to query");
  Guard guard = enter();
  const auto view_of = [&](int owner) -> SharedView {
    const Record& record = records_[owner];
    const auto* mapped = team_->shares_memory_with(owner) ? std::get_if<Mapped>(&peer(owner).route.path) : nullptr;
    if (!mapped) return {nullptr, 0, record.unit};
    const auto place = std::lower_bound(loaded_directly_.begin(), loaded_directly_.end(), owner);
    if (place == loaded_directly_.end() || *place != owner) loaded_directly_.insert(place, owner);
    await_pointers(guard);
    return {mapped->memory, record.memory.size, record.unit};
  };
  if (rank) return view_of(peer(*rank).rank);
  for (int owner = 0; owner < team_->size(); ++owner) {
    if (const SharedView view = view_of(owner); view.size > 0) return view;
  }
  return {nullptr, 0, records_[0].unit};
}

}  // namespace farside
