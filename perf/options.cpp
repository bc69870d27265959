#include "options.hpp"

#include <getopt.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <sstream>
#include <stdexcept>

namespace bench {

const char* const kUsage = R"(usage: mpirun -n 2 farside-bench [OPTION...] [ROW|GROUP...]

Groups: baseline (the default), application, multiple (one thread under MPI_THREAD_MULTIPLE), floors, progress,
growth, and the size sweeps latency, bandwidth and rate.
`sweep` stands for the groups of untuned inputs: odd, huge, misaligned, elements, types, cold, two-way, contended,
windows, sync, kernels, threads, ranks4 and ranks8. The last two need that many ranks. Selecting a row of threads or
multiple runs all rows under MPI_THREAD_MULTIPLE, and a row of growth needs a job of its own for its memory to mean
anything.

  --window KIND     allocate (default), create, create-allocmem, dynamic or dynamic-allocmem
  --seconds S       time spent on each row (default 0.1)
  --operation NAME  for the size sweeps: put (default), get, sum, replace or fetch
  --sync NAME       for the size sweeps: flush (default), lock, fence or pscw
  --cpus A,B        pin all threads of even ranks to processor A and of odd ranks to B; with threads, to both
  --distance        print the ns of a cache line's round trip between the two --cpus; needs no mpirun
  --list            print the group, name, ranks and threads of the selected rows, or of all; needs no mpirun

Each row prints `NAME TIME ns`, which the size sweeps follow with MB/s and op/s, and growth with resident bytes. A row
without a time prints `NAME wrong` (bad data), `NAME refused` (no such window) or `NAME skipped` (needs a single host or
clock, threads or another number of ranks).
)";

namespace {

template <class Value>
Value choose(const std::string& name, const std::map<std::string, Value>& choices) {
  const auto choice = choices.find(name);
  if (choice == choices.end()) throw std::invalid_argument("unknown value '" + name + "'");
  return choice->second;
}

double positive_number(const char* text) {
  char* end = nullptr;
  const double number = std::strtod(text, &end);
  if (*end != '\0' || !std::isfinite(number) || number <= 0) {
    throw std::invalid_argument(std::string("'") + text + "' is not a positive number");
  }
  return number;
}

std::vector<int> two_numbers(const std::string& text) {
  std::istringstream input(text);
  int first = 0;
  int second = 0;
  char comma = 0;
  if (!(input >> first >> comma >> second) || comma != ',' || !input.eof()) {
    throw std::invalid_argument("'" + text + "' is not two numbers with a comma between");
  }
  return {first, second};
}

}  // namespace

Options parse_options(int argc, char** argv) {
  const option known[] = {{"window", required_argument, nullptr, 'w'},
                          {"seconds", required_argument, nullptr, 't'},
                          {"operation", required_argument, nullptr, 'o'},
                          {"sync", required_argument, nullptr, 's'},
                          {"cpus", required_argument, nullptr, 'c'},
                          {"distance", no_argument, nullptr, 'd'},
                          {"list", no_argument, nullptr, 'l'},
                          {"help", no_argument, nullptr, 'h'},
                          {}};
  Options options;
  for (int letter = 0; (letter = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    switch (letter) {
      case 'w':
        options.window = choose<WindowKind>(optarg, {{"allocate", WindowKind::allocate},
                                                     {"create", WindowKind::create},
                                                     {"create-allocmem", WindowKind::create_allocmem},
                                                     {"dynamic", WindowKind::dynamic},
                                                     {"dynamic-allocmem", WindowKind::dynamic_allocmem}});
        break;
      case 't':
        options.seconds_per_row = positive_number(optarg);
        break;
      case 'o':
        options.sweep_operation = choose<Operation>(optarg, {{"put", Operation::put},
                                                             {"get", Operation::get},
                                                             {"sum", Operation::sum},
                                                             {"replace", Operation::replace},
                                                             {"fetch", Operation::fetch}});
        break;
      case 's':
        options.sweep_sync = choose<Sync>(
            optarg, {{"flush", Sync::flush}, {"lock", Sync::lock}, {"fence", Sync::fence}, {"pscw", Sync::pscw}});
        break;
      case 'c':
        options.cpus = two_numbers(optarg);
        break;
      case 'd':
        options.distance = true;
        break;
      case 'l':
        options.list = true;
        break;
      case 'h':
        options.help = true;
        break;
      default:
        throw std::invalid_argument("see --help");
    }
  }
  options.selection.assign(argv + optind, argv + argc);
  return options;
}

}  // namespace bench
