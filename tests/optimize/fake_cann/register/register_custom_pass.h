// The declarations that a stream pass uses, with GE's signatures, and a main that runs the pass on one model.
// fake_ge.py writes the model to standard input. The streams go to standard error.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace fake {
struct Node {
  std::string name, type;
  std::map<std::string, std::string> labels;
  int64_t stream, is_in_unknown_graph, has_output;
  std::vector<std::string> originals;
  std::vector<int64_t> original_shape, stored_shape, producers;
};
inline std::vector<Node> nodes;

inline void Read(int64_t &number) { std::cin >> number; }

inline void Read(std::string &text) {
  std::string word;
  std::cin >> word;
  for (size_t at = 1; at < word.size(); at += 2) text += static_cast<char>(std::stoi(word.substr(at, 2), nullptr, 16));
}

template <typename Item>
void Read(std::vector<Item> &items) {
  int64_t count;
  Read(count);
  items.resize(count);
  for (Item &item : items) Read(item);
}

inline void Read(Node &node) {
  Read(node.name), Read(node.type), Read(node.labels["_user_stream_label"]), Read(node.labels["_stream_label"]);
  Read(node.stream), Read(node.is_in_unknown_graph), Read(node.has_output), Read(node.originals);
  Read(node.original_shape), Read(node.stored_shape), Read(node.producers);
}
}  // namespace fake

namespace ge {
using Status = uint32_t;
using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF;
constexpr int64_t INVALID_STREAM_ID = -1;

struct AscendString {
  AscendString() = default;
  AscendString(const char *text) : text(std::make_shared<std::string>(text)) {}
  const char *GetString() const { return text ? text->c_str() : nullptr; }
  std::shared_ptr<std::string> text;
};

struct Shape {
  std::vector<int64_t> GetDims() const { return dims; }
  std::vector<int64_t> dims;
};

struct TensorDesc {
  Shape GetOriginShape() const { return original; }
  Shape GetShape() const { return stored; }
  Shape original, stored;
};

struct GNode {
  graphStatus GetName(AscendString &name) const { return name = data().name.c_str(), 0; }
  graphStatus GetType(AscendString &type) const { return type = data().type.c_str(), 0; }
  bool HasAttr(const AscendString &name) {
    if (*name.text == "OwnerGraphIsUnknown") return true;
    if (*name.text == "_datadump_original_op_names") return !data().originals.empty();
    return !data().labels.at(*name.text).empty();
  }
  graphStatus GetAttr(const AscendString &, bool &value) const { return value = data().is_in_unknown_graph, 0; }
  graphStatus GetAttr(const AscendString &name, AscendString &value) const {
    return value = data().labels.at(*name.text).c_str(), 0;
  }
  graphStatus GetAttr(const AscendString &, std::vector<AscendString> &values) const {
    for (const std::string &name : data().originals) values.emplace_back(name.c_str());
    return GRAPH_SUCCESS;
  }
  size_t GetInputsSize() const { return data().producers.size(); }
  size_t GetOutputsSize() const { return data().has_output; }
  graphStatus GetOutputDesc(const int32_t, TensorDesc &desc) const {
    return desc = {{data().original_shape}, {data().stored_shape}}, 0;
  }
  std::pair<std::shared_ptr<GNode>, int32_t> GetInDataNodesAndPortIndexs(const int32_t input) const {
    const int64_t producer = data().producers.at(input);
    return {producer < 0 ? nullptr : std::make_shared<GNode>(GNode{static_cast<size_t>(producer)}), 0};
  }
  fake::Node &data() const { return fake::nodes[index]; }
  size_t index;
};

struct Graph {
  std::vector<GNode> GetAllNodes() const {
    std::vector<GNode> all;
    while (all.size() < fake::nodes.size()) all.push_back({all.size()});
    return all;
  }
};
using ConstGraphPtr = std::shared_ptr<const Graph>;

struct StreamPassContext {
  graphStatus SetStreamId(const GNode &node, int64_t id) {
    return id < 0 || id > highest ? GRAPH_FAILED : (node.data().stream = id, GRAPH_SUCCESS);
  }
  int64_t GetStreamId(const GNode &node) const { return node.data().stream; }
  int64_t AllocateNextStreamId() { return ++highest; }
  int64_t highest;
};

using CustomAllocateStreamPassFunc = std::function<Status(const ConstGraphPtr &, StreamPassContext &)>;
inline CustomAllocateStreamPassFunc registered;
struct PassRegistrationData {
  PassRegistrationData(std::string) {}
  PassRegistrationData &CustomAllocateStreamPassFn(const CustomAllocateStreamPassFunc &pass) {
    return registered = pass, *this;
  }
};
}  // namespace ge

#define REGISTER_CUSTOM_PASS(name) static ge::PassRegistrationData receiver = ge::PassRegistrationData(name)

int main() {
  fake::Read(fake::nodes);
  ge::StreamPassContext context{0};
  for (const fake::Node &node : fake::nodes) context.highest = std::max(context.highest, node.stream);
  const ge::Status status = ge::registered(std::make_shared<ge::Graph>(), context);
  for (const fake::Node &node : fake::nodes) std::cerr << node.stream << "\n";
  return status != ge::GRAPH_SUCCESS;
}
