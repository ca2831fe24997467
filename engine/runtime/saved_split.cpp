#include <millrace/engine/coders/coders.hpp>
#include <millrace/engine/runtime/saved_split.hpp>

namespace millrace {

void SavedSplit::encode(Encoder& out) const {
  out.varint(id);
  Coder<Timestamp>::encode(timestamp, out);
  Coder<Window>::encode(window, out);
  Coder<PaneInfo>::encode(pane, out);
  out.byte(can_replay ? 1 : 0);
  out.sized(bytes);
  if (!can_replay) out.varint(ordinal);
}

SavedSplit SavedSplit::decode(Decoder& in) {
  SavedSplit split{.id = in.varint()};
  Coder<Timestamp>::decode(in, split.timestamp);
  Coder<Window>::decode(in, split.window);
  Coder<PaneInfo>::decode(in, split.pane);
  split.can_replay = in.byte() != 0;
  split.bytes = in.sized();
  if (!split.can_replay) split.ordinal = in.varint();
  return split;
}

}  // namespace millrace
