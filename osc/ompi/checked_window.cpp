#include "osc/ompi/checked_window.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "common/trace.hpp"
#include "osc/ompi/errors.hpp"
#include "osc/tools/order/order.h"

namespace farside {
namespace {

constexpr size_t kMostEntries = 1 << 18;
constexpr int kStatusAfterReports = 66;

farside_order* order_library() {
  static auto* const found = static_cast<farside_order*>(dlsym(RTLD_DEFAULT, FARSIDE_ORDER_SYMBOL));
  return found;
}

// glibc lets a handler call exit() again. It then runs the remaining ones, and ends with the new status.
void fail_at_exit() {
  static const pid_t process = getpid();
  const auto handler = [](int status, void*) {
    if (status == 0 && getpid() == process) std::exit(kStatusAfterReports);
  };
  [[maybe_unused]] static const int once = on_exit(handler, nullptr);
}

Comparison compare(MPI_Comm comm, const std::map<int, Statement>& statements, bool has_told) {
  const ompi::Communicator ranks(comm);
  std::vector<std::string> messages(static_cast<size_t>(ranks.size()));
  for (const auto& [target, statement] : statements) messages[target] = statement.message();
  messages = all_to_all(comm, messages);
  Comparison comparison(ranks.rank(), has_told);
  for (int origin = 0; origin < ranks.size(); ++origin) comparison.add(origin, messages[origin]);
  return comparison;
}

}  // namespace

Checks& checks() {
  static auto& only = *new Checks;
  return only;
}

Contacts Checks::now() const {
  const uint64_t calls = order_library() ? __atomic_load_n(&order_library()->calls, __ATOMIC_RELAXED) : 0;
  return {own.told + calls, own.heard + calls, own.unlocks, own.locks};
}

bool CheckedWindow::has_order_library() { return order_library() != nullptr; }

CheckedWindow::CheckedWindow(MPI_Win win, MPI_Comm comm, std::unique_ptr<Mail> mail, bool sees_order)
    : rank(ompi::Communicator(comm).rank()),
      size_(ompi::Communicator(comm).size()),
      win_(win),
      mail_(std::move(mail)),
      history_(*this, rank, kMostEntries),
      sees_order_(sees_order) {
  const std::lock_guard guard(checks().mutex);
  std::shared_ptr<Circle>& known = checks().circles[comm];
  if (!known) known = std::make_shared<Circle>();
  circle_ = known;
  checks().windows.insert(this);
}

CheckedWindow::~CheckedWindow() {
  const std::lock_guard guard(checks().mutex);
  checks().windows.erase(this);
}

void CheckedWindow::begin(uint64_t token) {
  token_ = token;
  circle_->sees_order = sees_order_;
  if (sees_order_) __atomic_store_n(&order_library()->after_barrier, &after_barrier, __ATOMIC_RELEASE);
  checks().note_contact();
  phase_start_ = checks().now();
  for (CheckedWindow* other : checks().windows) {
    if (other->circle_ != circle_) other->circle_->is_open = circle_->is_open = true;
  }
}

void CheckedWindow::note_shared_memory() { shares_memory_ = circle_->is_open = true; }

void CheckedWindow::add(int target, uint64_t serial, uint64_t start, const Operation& operation, const Caller& caller) {
  Company company = Company::active_epoch;
  if (epochs_of(win_).is_passive())
    company = sees_order_ && !exclusive_targets_.contains(target) ? Company::passive_epoch : Company::none;
  history_.add(target, serial, start, operation, {&caller, company, checks().now()});
  if (Manner::of(operation).writes()) {
    ++checks().own.told;
    if (target != rank) circle_->written.insert(target);
  }
  if (operation.writes_result()) {
    ++checks().own.heard;
    if (target != rank) circle_->read.insert(target);
  }
}

void CheckedWindow::complete(const Selection& selection, Level level, const char* call) {
  checks().buffers.complete(*this, selection, call);
  history_.complete(selection, level == Level::remote, checks().now());
}

void CheckedWindow::note_lock(int target, bool is_exclusive) {
  ++checks().own.locks;
  if (!is_exclusive) return;
  exclusive_targets_.insert(target);
  circle_->has_exclusive_locks = true;
}

void CheckedWindow::note_unlock(std::optional<int> target) {
  ++checks().own.unlocks;
  if (target && exclusive_targets_.erase(*target) > 0) circle_->has_exclusive_locks = true;
}

void CheckedWindow::report(const Finding& finding) {
  const auto place = std::tie(finding.kind, *finding.first.caller, *finding.second.caller);
  if (checks().seen.contains(place)) return;
  checks().seen.emplace(place);
  fail_at_exit();
  if (!farside_is_first_on_host(text("farside_strict_", place_of(finding)).c_str())) return;
  for (const std::string& line : explain(finding, title())) trace::line("strict: ", line);
}

void CheckedWindow::note_dropped() {
  if (std::exchange(has_dropped_, true)) return;
  warn_once("strict_dropped",
            text("strict: rank ", rank, " of ", title(), " has too many operations to remember, so some go unchecked"));
}

std::string CheckedWindow::title() const { return is_freed_ ? last_title_ : window_of(win_).observer().title(); }

std::vector<int> CheckedWindow::ranks_of(MPI_Group group) const {
  std::vector<int> ranks(static_cast<size_t>(farside_group_size(group)));
  for (size_t i = 0; i < ranks.size(); ++i)
    ranks[i] = window_of(win_).team().rank_of(farside_group_member(group, static_cast<int>(i)));
  return ranks;
}

// Without a phase, it is the active epoch's accesses.
void CheckedWindow::state(Statements& statements, const Phase* phase) {
  // So that a target's memory is bounded however many origins it has.
  const size_t most = 4 * kMostEntries / static_cast<size_t>(size_) + 1;
  history_.hand_over(phase ? Company::passive_epoch : Company::active_epoch, [&](int target, Range range, Manner manner,
                                                                                 const Deed& deed) {
    if (!phase && deed.completed) return;
    if (statements[target].entries() >= most) return note_dropped();
    statements[target].add(token_, range, manner, phase ? phase->standing_of(deed) : Standing(), *deed.caller);
  });
}

void CheckedWindow::after_fence(const Selection& all) {
  Statements statements;
  std::unique_lock guard(checks().mutex);
  state(statements, nullptr);
  complete(all, Level::remote, "MPI_Win_fence");
  checks().note_contact();
  guard.unlock();
  Comparison comparison = compare(mail_->comm(), statements, false);
  guard.lock();
  comparison.report(token_, Finding::Kind::fence, *this);
}

// First, so that a target need not wait for more than it would otherwise.
void CheckedWindow::before_complete() {
  Statements statements;
  std::unique_lock guard(checks().mutex);
  state(statements, nullptr);
  guard.unlock();
  for (const int target : std::exchange(start_group_, {})) mail_->send(target, statements[target].message());
}

void CheckedWindow::after_wait() {
  Comparison comparison(rank, false);
  for (const int origin : post_group_) comparison.add(origin, mail_->receive(origin));
  const std::lock_guard guard(checks().mutex);
  checks().note_contact();
  comparison.report(token_, Finding::Kind::exposure, *this);
}

void CheckedWindow::set_freeing(bool is_freeing) {
  const std::lock_guard guard(checks().mutex);
  if (is_freeing) last_title_ = title();
  is_freed_ = is_freeing;
}

void CheckedWindow::after_free() {
  mail_->drain();
  if (sees_order_) compare_passive(mail_->comm(), *circle_, {this});
  const std::lock_guard guard(checks().mutex);
  checks().note_contact();
}

void CheckedWindow::compare_passive(MPI_Comm comm, const Circle& circle, const std::vector<CheckedWindow*>& windows) {
  enum Fact : uint8_t { kWritten = 1, kRead = 2, kExclusive = 4, kHasAccesses = 8 };
  std::vector<uint8_t> facts(static_cast<size_t>(ompi::Communicator(comm).size()));
  std::unique_lock guard(checks().mutex);
  const Contacts end = checks().now();
  const bool is_open = circle.is_open || farside_is_threaded();
  const bool has_accesses = std::ranges::any_of(windows, [](auto* window) { return window->history_.entries() > 0; });
  std::ranges::fill(facts,
                    (circle.has_exclusive_locks || is_open ? kExclusive : 0) | (has_accesses ? kHasAccesses : 0));
  for (const int target : circle.written) facts[target] |= kWritten;
  for (const int target : circle.read) facts[target] |= kRead;
  guard.unlock();

  std::vector<uint8_t> told(facts.size());
  check_mpi(PMPI_Alltoall(facts.data(), 1, MPI_BYTE, told.data(), 1, MPI_BYTE, comm));
  const auto holds = [&](Fact fact) { return std::ranges::any_of(told, [&](uint8_t one) { return one & fact; }); };
  if (!holds(kHasAccesses)) return;

  // A rank may poll its own memory where others write, and store to it where they read.
  Phase phase{{}, end, holds(kExclusive), is_open || holds(kWritten), is_open || holds(kRead)};
  Statements statements;
  bool has_told = false;
  guard.lock();
  for (CheckedWindow* window : windows) {
    phase.start = window->phase_start_;
    has_told = has_told || phase.has_told();
    window->state(statements, &phase);
  }
  guard.unlock();
  Comparison comparison = compare(comm, statements, has_told);
  guard.lock();
  for (CheckedWindow* window : windows) comparison.report(window->token_, Finding::Kind::order, *window);
}

// All ranks of the communicator take part, or none: they have made its windows together.
void CheckedWindow::after_barrier(void* handle) {
  const auto comm = static_cast<MPI_Comm>(handle);
  const std::optional<Error> error = attempt([&] {
    std::vector<std::shared_ptr<CheckedWindow>> kept;  // Another thread may free one.
    std::vector<CheckedWindow*> windows;
    std::unique_lock guard(checks().mutex);
    const auto known = checks().circles.find(comm);
    if (known == checks().circles.end() || !known->second->sees_order) return checks().note_contact();
    Circle& circle = *known->second;
    bool stays_open = false;
    kept.reserve(checks().windows.size());
    for (CheckedWindow* window : checks().windows) {
      const bool is_member = window->circle_.get() == &circle;
      stays_open = stays_open || !is_member || window->shares_memory_;
      if (is_member && !window->is_freed_ && kept.emplace_back(window->weak_from_this().lock()))
        windows.push_back(window);
    }
    guard.unlock();
    compare_passive(comm, circle, windows);
    guard.lock();
    checks().note_contact();
    circle = {.sees_order = true, .is_open = stays_open};
    for (CheckedWindow* window : windows) window->phase_start_ = checks().now();
  });
  // The other ranks would wait for this one for ever.
  if (error) trace::line("strict: MPI_Barrier failed: ", error->what()), PMPI_Abort(comm, kStatusAfterReports);
}

}  // namespace farside
