// Creating a window, phase by phase. Each that can fail ends in an agreement.
#include "common/trace.hpp"
#include "osc/window/window.hpp"

namespace farside {

std::unique_ptr<Window> Window::create(const Ref<Team>& team, const ompi::Communicator& comm,
                                       const WindowRequest& request) {
  const uint64_t token = team->next_token();
  Hints hints;
  std::unique_ptr<WindowMemory> memory;
  const auto begin = [&] {
    if (!std::in_range<int32_t>(request.unit) || request.unit <= 0)
      fail(Fault::displacement, "the displacement unit is ", request.unit);
    if (!request.epochs) throw std::bad_alloc();
    hints = request.read_hints();
    memory = std::make_unique<WindowMemory>(*team, request.flavor);
  };
  if (request.flavor == Flavor::allocate_shared) {
    agree(comm, begin);
    memory->place_shared(comm, request.size, hints);
  }

  // A peer may use all that the record names as soon as it has it.
  std::unique_ptr<Window> window;
  std::vector<std::byte> own_keys;
  const std::span<Record> records = team->exchange(comm, [&] {
    if (!memory) begin();
    const AddressRange range = memory->provide(request.base, request.size, hints);
    if (range.end() < range.size) fail(Fault::size, "the ", range.size, " bytes run past the last address");
    window.reset(new Window(team, request, token, hints, std::move(memory), range));
    const Guard guard(team->engine());
    team->engine().add_inbox(token, *window);
    return window->own_.describe(static_cast<uint32_t>(request.unit), own_keys);
  });
  const bool is_allocated = request.flavor == Flavor::allocate || request.flavor == Flavor::allocate_shared;
  if (is_allocated) team->check_machines_can_back(records);
  window->own_.memory().map_ahead(comm, records);
  size_t longest_keys = 0;
  for (const Record& record : records)
    longest_keys = std::max<size_t>(longest_keys, record.state_key_length + record.memory_key_length);
  Gathered keys(comm, own_keys, longest_keys);

  // The ranks have agreed, so nothing may fail from here on.
  const Guard guard(team->engine());
  window->peers_.meet(records, std::move(keys));
  window->lock_.uses_messages = !is_wholly_mapped(records, team->is_on_one_host(), window->peers_.policy());
  window->tolerance_.suits_osc_sm = is_allocated && !window->lock_.uses_messages;
  if (window->lock_.uses_messages) team->engine().add_listener();
  for (const StoredFrame& frame : std::exchange(window->early_frames_, {}))
    team->engine().deliver(frame.header, frame.body());
  attempt([&] { window->observer_.explain_routes(); });
  if (trace::enabled(trace::Topic::addresses))
    trace::line("own address of rank ", team->rank(), ": state ", RemoteAddress::of(&window->own_.state()), " memory ",
                RemoteAddress::of(window->base()));
  return window;
}

Window::Window(const Ref<Team>& team, const WindowRequest& request, uint64_t token, const Hints& hints,
               std::unique_ptr<WindowMemory> memory, AddressRange range)
    : team_(team),
      lock_{request.threaded},
      hints_(hints),
      tolerance_{false, request.forgive},
      own_(*team, request.flavor, std::move(memory), range),
      epochs_(*new (request.epochs)
                  Epochs(team->rank(), static_cast<uint32_t>(team->size()), engine_.lazy_lock(false))),
      peers_(*team, own_, epochs_, {request.flavor, engine_.settings().cpu_atomics}, token),
      observer_(peers_, epochs_, request.name) {}

}  // namespace farside
