#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/layout_of.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <limits>

namespace millrace {
namespace {

class FieldError : public BadRecord {
 public:
  FieldError(const std::string& path, const std::string& cause)
      : BadRecord("field \"" + path + "\": " + cause), path_(path), cause_(cause) {}

  FieldError within(const std::string& step) const {
    return {step + (path_.starts_with('[') ? "" : ".") + path_, cause_};
  }

 private:
  std::string path_;
  std::string cause_;
};

[[noreturn]] void rethrow_within(const std::string& step) {
  try {
    throw;
  } catch (const FieldError& error) {
    throw error.within(step);
  } catch (const BadRecord& error) {
    throw FieldError(step, error.what());
  }
}

}  // namespace

void rethrow_in_field(std::string_view name) { rethrow_within(printable(name)); }
void rethrow_in_item(size_t index) { rethrow_within('[' + std::to_string(index) + ']'); }

void Layout::set_count(size_t size, bool is_signed) {
  width = static_cast<uint8_t>(size);
  const bool whole_word = size == sizeof(int64_t);
  max = whole_word ? std::numeric_limits<int64_t>::max() : (int64_t{1} << (8 * size - (is_signed ? 1 : 0))) - 1;
  min = is_signed || whole_word ? -max - 1 : 0;
}

void Layout::store_decimal(const Decimal& number, void* content) const {
  if (!in_cell) return store(number, content);
  Int128 unscaled = number.unscaled;
  int64_t from = unscaled == 0 ? scale : number.scale;
  for (; from > scale && unscaled % 10 == 0; --from) unscaled /= 10;
  const int64_t room = digits - (scale - from);
  if (from > scale || room < 0 || unscaled >= power_of_ten(room) || unscaled <= -power_of_ten(room)) {
    refuse_text(to_string(number),
                "does not fit DECIMAL(" + std::to_string(digits) + ", " + std::to_string(scale) + ")");
  }
  store(Cell::of_wide(unscaled * power_of_ten(scale - from)), content);
}

namespace detail {

void add_member(Layout& layout, const char* name, const void* base, const void* slot, const Layout& member) {
  layout.positional = name == nullptr && layout.type.kind == Kind::row;
  layout.members.push_back({name != nullptr ? name : 'f' + std::to_string(layout.members.size()),
                            static_cast<size_t>(static_cast<const char*>(slot) - static_cast<const char*>(base)),
                            member});
}

void derive_type(Layout& layout) {
  std::vector<Field> fields;
  fields.reserve(layout.members.size());
  for (const Layout::Member& member : layout.members) fields.push_back({member.name, member.layout.type});
  if (layout.type.kind == Kind::row) {
    layout.type.schema = Schema(std::move(fields));
  } else {
    for (Field& field : fields) layout.type.parts.push_back(std::move(field.type));
  }
}

}  // namespace detail
}  // namespace millrace
