// The declarations that a stream pass uses, with GE's signatures, and a main that runs the pass on one model.
// Each argument is a node: its name, then after a \x1f one original name. The streams go to standard error.
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace ge {
using Status = uint32_t;
using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF;
constexpr int64_t INVALID_STREAM_ID = -1;

struct AscendString {
  AscendString(const char *text = "") : text(text) {}
  const char *GetString() const { return text.c_str(); }
  std::string text;
};

struct GNode {
  graphStatus GetName(AscendString &name) const { return name = text.substr(0, text.find('\x1f')).c_str(), 0; }
  bool HasAttr(const AscendString &) { return text.find('\x1f') != std::string::npos; }
  graphStatus GetAttr(const AscendString &, std::vector<AscendString> &values) const {
    return values = {text.substr(text.find('\x1f') + 1).c_str()}, 0;
  }
  std::string text;
  size_t index;
};

struct Graph {
  std::vector<GNode> GetAllNodes() const { return nodes; }
  std::vector<GNode> nodes;
};
using ConstGraphPtr = std::shared_ptr<const Graph>;

struct StreamPassContext {
  graphStatus SetStreamId(const GNode &node, int64_t id) {
    return id < 0 || id > highest ? GRAPH_FAILED : (streams[node.index] = id, GRAPH_SUCCESS);
  }
  int64_t GetStreamId(const GNode &node) const { return streams[node.index]; }
  int64_t AllocateNextStreamId() { return ++highest; }
  std::vector<int64_t> streams;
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

int main(int count, char **arguments) {
  auto graph = std::make_shared<ge::Graph>();
  for (int index = 1; index < count; ++index) graph->nodes.push_back({arguments[index], graph->nodes.size()});
  ge::StreamPassContext context{std::vector<int64_t>(graph->nodes.size(), 0), 0};
  const ge::Status status = ge::registered(graph, context);
  for (const int64_t stream : context.streams) std::fprintf(stderr, "%d\n", static_cast<int>(stream));
  return status != ge::GRAPH_SUCCESS;
}
