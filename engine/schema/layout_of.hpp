#pragma once

#include <millrace/engine/coders/row_encoding.hpp>
#include <millrace/engine/schema/json_writer.hpp>
#include <millrace/engine/schema/layout.hpp>
#include <millrace/engine/schema/reflect.hpp>

#include <variant>

namespace millrace {

template <class T>
const Layout& layout_of();

namespace detail {

void add_member(Layout& layout, const char* name, const void* base, const void* slot, const Layout& member);
/// Fills in the type's schema or parts from the members.
void derive_type(Layout& layout);

template <class T>
const T& as(const void* content) {
  return *static_cast<const T*>(content);
}
template <class T>
T& as(void* content) {
  return *static_cast<T*>(content);
}

/// For a type that is only bytes to a schema, but that people can be shown: `static void show(const T&, Encoder&)`
/// writes JSON.
template <class T>
struct Shown {};

template <>
struct Shown<Window> {
  static void show(const Window& window, Encoder& out) { write_json_string(to_string(window), out); }
};

template <>
struct Shown<PaneInfo> {
  static void show(const PaneInfo& pane, Encoder& out);
};

template <>
struct Shown<std::monostate> {
  static void show(std::monostate, Encoder& out) { out.raw("null"); }
};

template <class... Ts>
struct Shown<std::variant<Ts...>> {
  static void show(const std::variant<Ts...>& value, Encoder& out) {
    std::visit([&]<class T>(const T& held) { write_json(layout_of<T>(), &held, out); }, value);
  }
};

template <Record T>
void lay_out_members(Layout& layout) {
  const auto probe = std::make_unique<T>();
  Parts<T>::visit(*probe, [&]<class Part>(const char* name, const Part& part) {
    add_member(layout, name, probe.get(), &part, layout_of<Part>());
  });
}

template <Collection T>
void lay_out_access(Layout& layout) {
  layout.read_items = [](const void* content, ItemReader& reader) {
    for (const typename T::value_type& item : as<T>(content)) reader.read(&item);
  };
  layout.write_items = [](void* content, ItemWriter& writer) {
    return refill(as<T>(content), [&] { return writer.more(); }, [&](Item<T>& item) { writer.write(&item); });
  };
}

template <class T>
void lay_out_coded(Layout& layout) {
  layout.to_bytes = [](const void* content, Encoder& out) { Coder<T>::encode(as<T>(content), out); };
  layout.from_bytes = [](std::string_view bytes, void* content) {
    Decoder in(bytes);
    Coder<T>::decode(in, as<T>(content));
    expect_end(in);
  };
  if constexpr (requires { &Shown<T>::show; }) {
    layout.show = [](const void* content, Encoder& out) { Shown<T>::show(as<T>(content), out); };
  }
}

template <class T>
void lay_out(Layout& layout) {
  constexpr Kind kind = kind_of<T>();
  layout.type.kind = kind;
  if constexpr (Textual<T>) {
    layout.to_bytes = [](const void* content, Encoder& out) { TextForm<T>::write(as<T>(content), out); };
    layout.from_bytes = [](std::string_view text, void* content) { TextForm<T>::read(text, as<T>(content)); };
    layout.is_json = requires { TextForm<T>::is_json; };
  } else if constexpr (kind == Kind::timestamp) {
    layout.set_count(sizeof(T), true);
    if constexpr (std::same_as<T, Timestamp>) {
      layout.min = Timestamp::min().millis();
      layout.max = Timestamp::max().millis();
    }
    layout.tick = tick_of<T>();
    layout.type.precision = precision_of_tick(layout.tick);
  } else if constexpr (Integer<T>) {
    layout.set_count(sizeof(T), std::is_signed_v<T>);
  } else if constexpr (WrappedNumber<T>) {
    lay_out<typename Wrapped<T>::Type>(layout);
    layout.type.kind = kind;
  } else if constexpr (kind == Kind::row) {
    lay_out_members<T>(layout);
    derive_type(layout);
  } else if constexpr (kind == Kind::array || kind == Kind::map) {
    if constexpr (MapLike<T>) {
      lay_out_members<Item<T>>(layout);
    } else {
      add_member(layout, nullptr, &layout, &layout, layout_of<Item<T>>());
    }
    lay_out_access<T>(layout);
    derive_type(layout);
  } else if constexpr (kind == Kind::bytes && !std::same_as<T, Bytes>) {
    lay_out_coded<T>(layout);
  }
}

template <class T>
Layout make_layout() {
  Layout layout;
  if constexpr (Nullable<T>) {
    lay_out<typename T::value_type>(layout);
    layout.type.nullable = true;
    layout.view_slot = [](const Layout&, const void* slot) -> const void* {
      return as<T>(slot) ? &*as<T>(slot) : nullptr;
    };
    layout.open_slot = [](const Layout&, void* slot) -> void* {
      return as<T>(slot) ? &*as<T>(slot) : &as<T>(slot).emplace();
    };
    layout.reset = [](void* slot) { as<T>(slot).reset(); };
  } else {
    lay_out<T>(layout);
  }
  return layout;
}

}  // namespace detail

template <class T>
const Layout& layout_of() {
  static const Layout layout = detail::make_layout<T>();
  return layout;
}

/// The fields of a described struct, those of its bases first.
template <detail::Record T>
const Schema& schema_of() {
  return layout_of<T>().type.schema;
}

}  // namespace millrace
