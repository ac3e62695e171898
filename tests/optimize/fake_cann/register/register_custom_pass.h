// The declarations that the C++ passes use, with GE's signatures, and a main that runs the pass on one model.
// fake_ge.py writes the model to standard input. The streams and labels go to standard error.
// With FAKE_CANN_8_5 defined, it lacks what that release lacks.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace fake {
struct Node {
  std::string graph, name, type;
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
  Read(node.graph), Read(node.name), Read(node.type), Read(node.labels["_user_stream_label"]), Read(node.labels["_stream_label"]);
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
  graphStatus SetAttr(const AscendString &name, AscendString &value) const {
    return data().labels.at(*name.text) = *value.text, 0;
  }
  std::vector<std::pair<std::shared_ptr<GNode>, int32_t>> GetOutDataNodesAndPortIndexs(const int32_t) const {
    std::vector<std::pair<std::shared_ptr<GNode>, int32_t>> consumers;
    for (size_t other = 0; other < fake::nodes.size(); ++other) {
      for (const int64_t producer : fake::nodes[other].producers) {
        if (producer == static_cast<int64_t>(index)) consumers.emplace_back(std::make_shared<GNode>(GNode{other}), 0);
      }
    }
    return consumers;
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
  std::vector<GNode> GetDirectNode() const {
    std::vector<GNode> direct;
    for (const GNode &node : GetAllNodes()) {
      if (node.data().graph == name) direct.push_back(node);
    }
    return direct;
  }
  std::vector<std::shared_ptr<Graph>> GetAllSubgraphs() const {
    std::vector<std::shared_ptr<Graph>> nested;
    for (const fake::Node &node : fake::nodes) {
      const std::string &last = nested.empty() ? name : nested.back()->name;
      if (node.graph != last) nested.push_back(std::make_shared<Graph>(Graph{node.graph}));
    }
    return nested;
  }
  graphStatus GetName(AscendString &text) const { return text = name.c_str(), 0; }
  std::string name;
};
using GraphPtr = std::shared_ptr<Graph>;
using ConstGraphPtr = std::shared_ptr<const Graph>;

enum class CustomPassStage : uint32_t {
  kBeforeInferShape = 0,
  kAfterBuiltinFusionPass = 3,
#ifndef FAKE_CANN_8_5
  kAfterOriginGraphOptimize = 4,
#endif
};
struct CustomPassContext {};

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
using CustomPassFunc = std::function<Status(GraphPtr &, CustomPassContext &)>;
inline CustomPassFunc graph_pass;
inline CustomPassStage stage = CustomPassStage::kBeforeInferShape;
struct PassRegistrationData {
  PassRegistrationData &CustomPassFn(const CustomPassFunc &pass) { return graph_pass = pass, *this; }
  PassRegistrationData &Stage(const CustomPassStage chosen) { return stage = chosen, *this; }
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
  ge::GraphPtr graph = std::make_shared<ge::Graph>();
  ge::CustomPassContext plain;
  if (ge::graph_pass && ge::stage == ge::CustomPassStage::kBeforeInferShape) return 1;  // fusion would drop the labels
  const ge::Status status = ge::graph_pass ? ge::graph_pass(graph, plain) : ge::registered(graph, context);
  for (fake::Node &node : fake::nodes) {
    std::fprintf(stderr, "%lld x", static_cast<long long>(node.stream));
    for (const unsigned char byte : node.labels["_user_stream_label"]) std::fprintf(stderr, "%02x", byte);
    std::fprintf(stderr, "\n");
  }
  return status != ge::GRAPH_SUCCESS;
}
