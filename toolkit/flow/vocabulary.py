"""GE's names for the parts of a data-flow graph."""

FLOW_NODE = "FlowNode"
FLOW_FUNC = "FlowFunc"

# Graph attributes.
IS_DATA_FLOW = "_dflow_is_data_flow_graph"
N_MAPPING = "_contains_n-mapping_node"
EXCEPTION_CATCH = "_enable_exception_catch"
ALIGN_CACHE = "_inputs_align_max_cache_num"
ALIGN_TIMEOUT = "_inputs_align_timeout"
ALIGN_DROPOUT = "_inputs_align_dropout"
DEVICES = "_logic_device_id"
REDUNDANT_DEVICES = "_redundant_logic_device_id"
ENGINE_ID = "_process_node_engine_id"

# Node attributes.
PROCESS_POINTS = "_dflow_process_points"
ALIAS = "_flow_attr_flow_node_alias"
SCATTER = "_balance_scatter"
GATHER = "_balance_gather"
PRIORITIES = ("_eschedProcessPriority", "_eschedEventPriority")
ISOLATED = "_isolate_data_after_prune"
INLINE_CONFIGS = "_toolkit_process_point_configs"
"""Not GE's: JSON text that maps process points to configurations given as dicts, so that they travel with the graph."""

# Options.
DEPLOY_FILE = "ge.experiment.data_flow_deploy_info_path"
INLINE_DEPLOY = "_toolkit_deploy_info"
"""Not GE's: the JSON text of a deploy file that was given as a dict."""

# On a graph, a node or a tensor.
QUEUE = "_flow_attr"
QUEUE_DEPTH = "_flow_attr_depth"
QUEUE_POLICY = "_flow_attr_enqueue_policy"

# Extended attributes of an INNER process point.
INNER_TYPE = "_dflow_inner_pp_attr_inner_type"
MODEL_TYPE = "_MODEL_PP"
MODEL_PATH = "_dflow_model_pp_attr_model_path"
