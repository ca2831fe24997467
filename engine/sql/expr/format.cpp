#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/scalar_text.hpp>
#include <millrace/engine/sql/expr/format.hpp>
#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/functions/cell_text.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

bool is_infix(const Expr& expr) {
  constexpr std::array<std::string_view, 19> kNames{"AND",
                                                    "OR",
                                                    "=",
                                                    "<>",
                                                    "<",
                                                    "<=",
                                                    ">",
                                                    ">=",
                                                    "+",
                                                    "-",
                                                    "*",
                                                    "/",
                                                    "||",
                                                    "LIKE",
                                                    "ILIKE",
                                                    "SIMILAR TO",
                                                    "AT TIME ZONE",
                                                    "IS DISTINCT FROM",
                                                    "IS NOT DISTINCT FROM"};
  return expr.args.size() >= 2 && std::find(kNames.begin(), kNames.end(), expr.function->name) != kNames.end();
}

bool is_prefix(const Expr& expr) { return expr.args.size() == 1 && (expr.is_call("NOT") || expr.is_call("-")); }
bool is_suffix(const Expr& expr) { return expr.args.size() == 1 && expr.function->name.starts_with("IS "); }

/// Stops soon after it has written `limit` bytes.
class Printer {
 public:
  explicit Printer(size_t limit) : limit_(limit) {}

  std::string_view text() const { return out_.view(); }

  void expression(const Expr& expr) {
    if (out_.size() > limit_) return;
    if (expr.is_column()) return out_.raw(expr.column.name);
    if (expr.is_constant()) return literal(expr.type, expr.value.cell());
    const std::string& name = expr.function->name;
    const std::span<const ExprPtr> args = expr.args;
    if (is_infix(expr)) return infix(name, args);
    if (name == "CASE") return choice(args);
    if (name == "ARRAY" || name == "MAP") return list(name + '[', args, "]");
    if (name == "CAST" || name == "TRY_CAST") return list(name + '(', args, " AS " + to_string(expr.type) + ')');
    if (is_prefix(expr)) {
      out_.raw(name == "NOT" ? "NOT " : name);
      return operand(*args[0]);
    }
    if (!is_suffix(expr) && name != "IN" && name != "ITEM" && name != "FIELD") return list(name + '(', args, ")");
    operand(*args[0]);
    if (name == "IN") return list(" IN (", args.subspan(1), ")");
    if (name == "ITEM") return list("[", args.subspan(1), "]");
    out_.raw(name == "FIELD" ? '.' + args[0]->type.parts()[args[1]->value.cell().low].name : ' ' + name);
  }

 private:
  void operand(const Expr& expr) {
    const bool encloses = is_infix(expr) || is_prefix(expr) || is_suffix(expr) || expr.is_call("IN");
    if (encloses) out_.byte('(');
    expression(expr);
    if (encloses) out_.byte(')');
  }

  void infix(const std::string& name, std::span<const ExprPtr> args) {
    const bool is_logic = name == "AND" || name == "OR";
    for (size_t i = 0; i < args.size(); ++i) {
      if (i > 0) out_.raw(i == 2 && !is_logic ? " ESCAPE " : ' ' + name + ' ');
      is_logic && !args[i]->is_call("AND") && !args[i]->is_call("OR") ? expression(*args[i]) : operand(*args[i]);
    }
  }

  void choice(std::span<const ExprPtr> args) {
    out_.raw("CASE");
    for (size_t i = 0; i < args.size(); ++i) {
      out_.raw(i % 2 == 1 ? " THEN " : i + 1 == args.size() ? " ELSE " : " WHEN ");
      expression(*args[i]);
    }
    out_.raw(" END");
  }

  void list(std::string_view open, std::span<const ExprPtr> args, std::string_view close) {
    out_.raw(open);
    for (const ExprPtr& arg : args) {
      if (&arg != args.data()) out_.raw(", ");
      expression(*arg);
    }
    out_.raw(close);
  }

  void literal(const Type& type, const Cell& cell) {
    if (cell.is_null()) return out_.raw("NULL");
    if (type.storage() == Storage::items) return nested_literal(type, cell.items());
    if (type.is_number() || type == TypeId::boolean) return CellText(type).write(cell, out_);
    const bool is_interval = type == TypeId::interval || type == TypeId::month_interval;
    if (type != TypeId::varchar)
      out_.raw(type == TypeId::varbinary ? "X" : is_interval ? "INTERVAL " : to_string(type) + ' ');
    Encoder text;
    type == TypeId::varbinary ? write_hex(cell.text(), text) : CellText(type).write(cell, text);
    out_.byte('\'');
    for (const char byte : text.view()) {
      if (byte == '\'') out_.byte(byte);
      out_.byte(byte);
    }
    out_.raw(!is_interval ? "'" : type == TypeId::interval ? "' DAY TO SECOND" : "' YEAR TO MONTH");
  }

  void nested_literal(const Type& type, std::span<const Cell> items) {
    out_.raw(type.id() == TypeId::row ? "ROW(" : type.id() == TypeId::map ? "MAP[" : "ARRAY[");
    for (size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out_.raw(", ");
      literal(type.item_type(i), items[i]);
    }
    out_.byte(type.id() == TypeId::row ? ')' : ']');
  }

  size_t limit_;
  Encoder out_;
};

}  // namespace

std::string to_string(const Expr& expr) {
  Printer printer(SIZE_MAX);
  printer.expression(expr);
  return std::string(printer.text());
}

std::string abbreviate(const Expr& expr) {
  constexpr size_t kLongest = 120;
  Printer printer(kLongest);
  printer.expression(expr);
  const std::string_view text = printer.text();
  if (text.size() <= kLongest) return printable(text);
  size_t size = kLongest;
  while (size > 0 && (text[size] & 0xC0) == 0x80) --size;
  return printable(text.substr(0, size)) + "...";
}

}  // namespace millrace::sql
