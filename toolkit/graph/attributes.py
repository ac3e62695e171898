"""The operator attributes that are held as columns, because planning or analysis reads them on every node.

Readers pass these to the builder. All other attributes stay in the source and are decoded on demand.
"""

STREAM_LABEL = "_stream_label"
USER_LABEL = "_user_stream_label"
CORE_LIMITS = ("_op_aicore_num", "_op_vectorcore_num")
SUPER_KERNEL_SCOPE = "_super_kernel_scope"
SUPER_KERNEL_OPTIONS = "_super_kernel_options"
LABEL_NODE = "_rts_label_node"
PARENT_INDEX = "_parent_node_index"
ORIGINAL_NAMES = "_datadump_original_op_names"
MODULE_STACK = "nn_module_stack"
SOURCE_LINE = "_source_line"
"""Our own: ``file:line`` of the statement that made the node."""
LINK_ORDER = "_src_out_peer_index_for_ge_txt_load"

# Graph attributes.
PARTITIONED = "_dynamic_shape_partitioned"
UNKNOWN_FLAG = "_graph_unknown_flag"
OPTION_SCOPES = ("GlobalOptions", "SessionOptions", "GraphOptions")  # a later one wins

_TEXTS = """
    _stream_label _user_stream_label _parallel_group _cube_vector_core_type _op_max_shape _continuous_stream_label
    _ge_attr_op_kernel_lib_name _lxfusion_engine_name _lxfusion_op_kernel_lib_name _specified_engine_name
    _specified_kernel_lib_name ref_var_src_var_name
"""
# Some formats write a flag as an int.
_FLAGS = """
    _enable_inner_parallel _is_potential_const _mix_is_aiv _rts_label_node _subgraph_end_node subgraph_first_active
    is_loop_active _is_unknown_shape _force_unknown_shape _op_no_tiling _dynamic_tiling_depend_op _tiling_sink_op
    _is_support_addr_refresh OwnerGraphIsUnknown mbatch-inserted-node _no_task _host_tensor SmallShapeHostcpu
    _disable_attached_resource _performance_prior _single_op_scene _fp_profiling_task _bp_profiling_task
    _end_profiling_task
"""
_NUMBERS = """
    _parent_node_index _logic_stream_id _logic_attached_stream_id _control_flow_group _data_flow_handle _stage_level
    _batch_num _node_sqe_num _hccl_task_num _hccl_attached_task_num _profiling_log_id NewStreamId
"""
_TEXT_LISTS = """
    _datadump_original_op_names _active_label_list _op_tiling_inline_engine _op_export_shape_engine
    _event_multiplexing
"""
_NUMBER_LISTS = "_send_event_ids _recv_event_ids active_stream_list _logic_attached_stream_ids"
# Operators also use some of these names for their own parameters, and saved graphs may hold others with any type.
_UNTYPED = """
    original_type fusion fusion_id group event_id notify_id tvm_magic tvm_blockdim _enable_cv_parallel
    _force_attach_stream _ffts_sub_graph _ffts_plus_sub_graph _thread_scope_id _op_multi_dims_input_dims
    _attached_stream_info _attached_stream_info_list _attached_notify_info _attached_sync_res_info
    _attached_sync_res_info_list _attached_stream_id _op_aicore_num _op_vectorcore_num transpose_x1 adj_x1
    transpose_x2 adj_x2 transA transB perm reference max_size onnx_type _fe_imply_type _batch_label
    _super_kernel_scope _super_kernel_options no_need_constant_folding _do_not_constant_folding _is_inserted_by_cann
    _force_skip_prune _is_multi_batch_shape_data continuous_output nn_module_stack _source_line
"""

INDEXED: dict[str, str] = {
    name: kind
    for kind, names in {
        "a string": _TEXTS,
        "true or false": _FLAGS,
        "an integer": _NUMBERS,
        "a list of strings": _TEXT_LISTS,
        "a list of integers": _NUMBER_LISTS,
        "anything": _UNTYPED,
    }.items()
    for name in names.split()
}


def has_kind(value: object, kind: str) -> bool:
    """Tell whether `value` is what an attribute of this kind in INDEXED must be."""
    if kind.startswith("a list"):
        item_kind = "a string" if kind.endswith("strings") else "an integer"
        return isinstance(value, list) and all(has_kind(item, item_kind) for item in value)
    if kind == "a string":
        return isinstance(value, str)
    return kind == "anything" or (isinstance(value, int) and -(2**63) <= value < 2**63)
