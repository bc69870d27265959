#include "osc/ompi/types.hpp"

#include <bit>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/data/type_compiler.hpp"
#include "common/error.hpp"

namespace farside {
namespace {

struct NamedType {
  MPI_Datatype type;
  Element element;
};

std::vector<NamedType> named_types;

// The C glue lies between the compiler's caller and its calls, so an exception takes a detour.
struct Compilation {
  template <class Step>
  void run(Step step) noexcept {
    try {
      if (!error) step(compiler);
    } catch (...) {
      error = std::current_exception();
    }
  }

  TypeCompiler compiler;
  std::exception_ptr error;
};

// A compiled type is kept as an attribute of the type, since the type's address may be reused once it is freed.
int type_keyval = MPI_KEYVAL_INVALID;

struct CompiledTypes {
  std::mutex mutex;
  std::unordered_map<MPI_Datatype, Ref<TypeMap>> maps;
};
// Never destroyed, since Open MPI frees its types last.
CompiledTypes* const compiled = new CompiledTypes;

int forget_type(MPI_Datatype type, int, void*, void*) {
  const std::lock_guard guard(compiled->mutex);
  compiled->maps.erase(type);
  return MPI_SUCCESS;
}

const TypeMap& type_map_of(MPI_Datatype type) {
  static std::mutex compiling;
  const auto cached = [&] { return static_cast<const TypeMap*>(farside_type_attribute(type, type_keyval)); };
  if (const TypeMap* map = cached()) return *map;
  const std::lock_guard only_one(compiling);
  if (const TypeMap* map = cached()) return *map;

  Compilation compilation;
  farside_describe_type(type, &compilation);
  if (compilation.error) std::rethrow_exception(compilation.error);
  const Ref<TypeMap> map = compilation.compiler.finish();
  {
    const std::lock_guard guard(compiled->mutex);
    compiled->maps[type] = map;
  }
  if (PMPI_Type_set_attr(type, type_keyval, map.get()) != MPI_SUCCESS)
    fail(Fault::no_memory, "cannot cache a datatype");
  return *map;
}

// `first` is the element of one byte, and the others follow it `step` apart.
template <class T>
Element sized(Element first, int step) {
  return static_cast<Element>(static_cast<int>(first) + step * std::countr_zero(sizeof(T)));
}
template <class T>
Element integer() {
  return sized<T>(std::is_signed_v<T> ? Element::int8 : Element::uint8, 2);
}

}  // namespace

std::array<Element, 128> named_elements{};

void load_named_types() {
  using enum Element;
  // Bytes and characters count as integers, as they do in Open MPI's own reductions.
  // clang-format off
  named_types = {
      {MPI_INT8_T, int8}, {MPI_UINT8_T, uint8}, {MPI_INT16_T, int16}, {MPI_UINT16_T, uint16},
      {MPI_INT32_T, int32}, {MPI_UINT32_T, uint32}, {MPI_INT64_T, int64}, {MPI_UINT64_T, uint64},
      {MPI_CHAR, integer<char>()}, {MPI_SIGNED_CHAR, int8}, {MPI_UNSIGNED_CHAR, uint8}, {MPI_BYTE, uint8},
      {MPI_CHARACTER, uint8}, {MPI_WCHAR, integer<wchar_t>()}, {MPI_SHORT, int16}, {MPI_UNSIGNED_SHORT, uint16},
      {MPI_INT, int32}, {MPI_UNSIGNED, uint32}, {MPI_LONG, integer<long>()},
      {MPI_UNSIGNED_LONG, integer<unsigned long>()}, {MPI_LONG_LONG, int64}, {MPI_UNSIGNED_LONG_LONG, uint64},
      {MPI_AINT, integer<MPI_Aint>()}, {MPI_OFFSET, integer<MPI_Offset>()}, {MPI_COUNT, integer<MPI_Count>()},
      {MPI_INTEGER, integer<MPI_Fint>()},
      {MPI_C_BOOL, logical8}, {MPI_CXX_BOOL, logical8}, {MPI_LOGICAL, sized<MPI_Fint>(logical8, 1)},
      {MPI_FLOAT, float32}, {MPI_DOUBLE, float64}, {MPI_LONG_DOUBLE, long_double},
      {MPI_REAL, float32}, {MPI_DOUBLE_PRECISION, float64},
      {MPI_C_COMPLEX, complex32}, {MPI_C_FLOAT_COMPLEX, complex32}, {MPI_C_DOUBLE_COMPLEX, complex64},
      {MPI_C_LONG_DOUBLE_COMPLEX, complex_long_double}, {MPI_CXX_FLOAT_COMPLEX, complex32},
      {MPI_CXX_DOUBLE_COMPLEX, complex64}, {MPI_CXX_LONG_DOUBLE_COMPLEX, complex_long_double},
      {MPI_COMPLEX, complex32}, {MPI_DOUBLE_COMPLEX, complex64},
#ifdef MPI_INTEGER8  // An Open MPI that is built without Fortran lacks these.
      {MPI_INTEGER1, int8}, {MPI_INTEGER2, int16}, {MPI_INTEGER4, int32}, {MPI_INTEGER8, int64},
      {MPI_LOGICAL1, logical8}, {MPI_LOGICAL2, logical16}, {MPI_LOGICAL4, logical32}, {MPI_LOGICAL8, logical64},
      {MPI_REAL4, float32}, {MPI_REAL8, float64}, {MPI_COMPLEX8, complex32}, {MPI_COMPLEX16, complex64},
#endif
#ifdef MPI_REAL16
      {MPI_REAL16, float128}, {MPI_COMPLEX32, complex128},
#endif
      {MPI_SHORT_INT, short_int}, {MPI_2INT, int_int}, {MPI_LONG_INT, long_int}, {MPI_FLOAT_INT, float_int},
      {MPI_DOUBLE_INT, double_int}, {MPI_LONG_DOUBLE_INT, long_double_int}, {MPI_2INTEGER, int_int},
      {MPI_2REAL, float_float}, {MPI_2DOUBLE_PRECISION, double_double},
  };
  // clang-format on
  // An Open MPI built with other Fortran sizes gets a refusal, not a wrong sum.
  std::erase_if(named_types, [](NamedType named) {
    farside_blocks blocks{};
    return farside_as_blocks(named.type, &blocks) && blocks.length * blocks.count != size_of(named.element);
  });
  for (const NamedType named : named_types) {
    const auto index = static_cast<size_t>(farside_type_index(named.type));
    if (index < named_elements.size()) named_elements[index] = named.element;
  }
}

void start_compiling_types() { PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_type, &type_keyval, nullptr); }

void drop_compiled_types() {
  const std::lock_guard guard(compiled->mutex);
  compiled->maps.clear();
}

Element element_of_unnamed(MPI_Datatype type) {
  MPI_Datatype base = farside_base_type(type);
  if (!base) return Element::opaque;
  if (const Element element = named_element(base); element != Element::opaque) return element;
  for (const NamedType named : named_types) {
    if (farside_is_copy_of(base, named.type)) return named.element;
  }
  return Element::opaque;
}

Layout layout_of_derived(MPI_Datatype type, farside_count count) {
  if (std::cmp_less(count, 0)) fail(Fault::count, "a count is ", count);
  if (!farside_is_usable(type)) fail(Fault::type, "a datatype is null or not committed");
  const auto items = static_cast<uint64_t>(count);
  farside_blocks blocks{};
  if (!farside_as_blocks(type, &blocks)) return Layout(type_map_of(type), items, farside_extent(type));
  return Layout({.offset = blocks.offset, .length = blocks.length, .count = blocks.count, .stride = blocks.stride},
                items, farside_extent(type));
}

}  // namespace farside

using farside::Compilation;
using farside::TypeCompiler;

void farside_on_blocks(void* compiler, farside_blocks blocks) {
  static_cast<Compilation*>(compiler)->run(
      [&](TypeCompiler& to) { to.add_blocks(blocks.offset, blocks.length, blocks.count, blocks.stride); });
}

void farside_on_loop(void* compiler, size_t count, ptrdiff_t stride) {
  static_cast<Compilation*>(compiler)->run([&](TypeCompiler& to) { to.begin_loop(count, stride); });
}

void farside_on_loop_end(void* compiler) {
  static_cast<Compilation*>(compiler)->run([](TypeCompiler& to) { to.end_loop(); });
}
