"""Which values are recorded, and how. Places are patterns for `function:argument[.field]`."""

from api.annotations.functions import GPU

# A pointer to a scalar that is not const is an output, except these: arrays, which may be empty,
# and are the caller's data. Only their addresses are recorded.
ARRAYS = [
    r".*:(args|kernelParams|extra|data|dataSizes|data_sizes|attributes|attrsIdxs|prefetchLocIdxs)",
    r".*:(dptrs|dsts|srcs|sizes|\w*[oO]ptions|\w*[oO]ptions?Values|resources|functions|kernels)",
    r".*:(nodes|from|to|(pR|r)ootNodes|(pD|d)ependencies|(pD|d)ependentNodes|pPlaneArray)",
    r".*:(p(Cuda|Hip)Devices|device_arr|cuMask|pBorderColor|excludeRanksList|capabilities)",
    r"nvml\w+:(addresses|clocksMHz|(cpu|node)Set|deviceArray|devices|pids|pstates|timestamps)",
    r"nvml\w+:((compute|gpu|vgpu)Instances|vgpuTypeIds)",
    r"ibv_free_device_list:list",
]

# Pointers to scalars that the function reads and then overwrites. The input is what matters.
INPUTS = [f"{GPU}ThreadExchangeStreamCaptureMode:mode"]

# Arguments that would be noise in the trace.
OMITTED = [r"__\w+RegisterFunction:(?!hostFun|deviceName).*"]

# size_t values that count something other than bytes.
COUNTS = [
    r"nccl\w+:\w*count",
    r".*[:.](p?[nN]um\w+|\w+Count(?<!ByteCount)|[hH]eight|[dD]epth)",
    r"\w+Batch\w*:count",
]

# Kernels that are passed as plain pointers.
KERNELS = [
    r"(cuda|hip)\w*(Launch\w*Kernel|Func[GS]et|Occupancy)\w*:(f|func|function_address)",
    r"(__)?cudaGetKernel:entryFuncAddr|(cuda|hip)GetFuncBySymbol:symbolPtr",
]

HANDLE_ROLES = {
    r"CUstream_st|ihipStream_t": "STREAM",
    r"CUevent_st|ihipEvent_t": "EVENT",
    r"ncclComm": "COMM",
    r"CUfunc_st|CUkern_st|ihipModuleSymbol_t": "KERNEL",
}

# Structs that are stored as a hash: enough to match two ranks, and useless to anyone else.
DIGESTS = r"ncclUniqueId|(CUipc|cudaIpc|hipIpc)(Mem|Event)Handle(_t)?"

# The fields to record of structs that are passed in. Of an array, they are the first item's.
_LOCATION = r"location\.(type|id)"
INPUT_FIELDS = {
    r"dim3|(cuda|hip)Extent|(cuda|hip)PitchedPtr": r".*",
    r"(CUmem|cudaMem|hipMem)Location": r"type|id",
    r"(CUmem|cudaMem|hipMem)PoolProps": f"allocType|handleTypes|{_LOCATION}|maxSize",
    r"(CUmem|hipMem)AllocationProp": f"type|requestedHandleTypes?|{_LOCATION}"
    r"|allocFlags\.(compressionType|gpuDirectRDMACapable)",
    r"(CUmem|cudaMem|hipMem)AccessDesc": f"{_LOCATION}|flags",
    r"CUmulticastObjectProp": r".*",
    r"CUlaunchConfig|cudaLaunchConfig_t": r"(?!attrs).*",
    # This struct grows with NCCL, and these are the fields that every caller's copy has.
    r"ncclConfig_t": r"version|blocking",
    r"ibv_qp_init_attr": r"qp_type|cap\..*",
    r"ibv_qp_attr": r"qp_state|path_mtu|dest_qp_num|port_num|timeout|retry_cnt"
    r"|ah_attr\.(is_global|dlid|sl|grh\.(sgid_index|traffic_class))",
    r"ibv_send_wr": r"wr_id|num_sge|opcode|send_flags",
    r"ibv_recv_wr": r"wr_id|num_sge",
}

OUTPUT_FIELDS = {
    r"cudaPointerAttributes": r"type|device",
    r"nvmlMemory_t": r".*",
    r"ibv_port_attr": r"state|active_mtu|lid|link_layer",
    r"ibv_async_event": r"event_type",
}

# Where one of the structs above, or one that is hashed, goes the other way.
STRUCT_OUTPUTS = [
    r"nccl(Comm)?GetUniqueId:uniqueId",
    rf"{GPU}IpcGet\w+Handle:.*",
    r"(cu|hip)MemGetAllocationPropertiesFromHandle:prop",
]
STRUCT_ADDRESSES = [
    r"ibv_(query_qp|ack_async_event):.*",
    r"ibv_\w+_from_wc:wc",
    r"cuMemGetLocationInfo:.*",
    r"\w+Batch\w*:.*",
]

# Flags that the headers define as macros: the name of the set, and its members.
FLAG_SETS = {
    **{
        f"{api}{name}Flags": f"{api}{members}"
        for api in ("cuda", "hip")
        for name, members in {
            "Event": r"Event(Default|BlockingSync|DisableTiming|Interprocess|Release\w+)",
            "Stream": r"Stream(Default|NonBlocking)",
            "HostRegister": r"HostRegister\w+",
            "IpcMem": r"IpcMem\w+",
            "MemAttach": r"MemAttach\w+",
            "Device": r"Device(Schedule(?!Mask)\w+|MapHost|LmemResizeToMax|SyncMemops)",
        }.items()
    },
    "cudaHostAllocFlags": r"cudaHostAlloc\w+",
    "cudaEventRecordFlags": r"cudaEventRecord\w+",
    "cudaEventWaitFlags": r"cudaEventWait\w+",
    "hipHostMallocFlags": r"hipHostMalloc\w+",
    "hipDeviceMallocFlags": r"hipDeviceMalloc\w+",
    "CUmemHostAlloc_flags": r"CU_MEMHOSTALLOC_\w+",
    "CUmemHostRegister_flags": r"CU_MEMHOSTREGISTER_\w+",
    "ncclShrinkFlags": r"NCCL_SHRINK_\w+",
    "ncclWindowFlags": r"NCCL_WIN_(?!REQUIRED)\w+",
}

# Integers that are flags, and their set or enum. \1 is the pattern's first group.
FLAGS = {
    r"(cuda|hip)(Event|Stream)CreateWith\w+:flags": r"\1\2Flags",
    r"(cuda|hip)HostRegister:flags": r"\1HostRegisterFlags",
    r"(cuda|hip)IpcOpenMemHandle:flags": r"\1IpcMemFlags",
    r"(cuda|hip)(MallocManaged|StreamAttachMemAsync):flags": r"\1MemAttachFlags",
    r"(cuda|hip)[GS]etDeviceFlags:flags": r"\1DeviceFlags",
    r"cudaHostAlloc:flags": "cudaHostAllocFlags",
    r"cudaEventRecordWithFlags:flags": "cudaEventRecordFlags",
    r"cudaStreamWaitEvent:flags": "cudaEventWaitFlags",
    r"cudaGraphInstantiateWithFlags:flags": "cudaGraphInstantiateFlags",
    r"hipHost(Malloc|Alloc):flags": "hipHostMallocFlags",
    r"hipExtMallocWithFlags:flags": "hipDeviceMallocFlags",
    r"cu(CtxCreate|Ctx[GS]etFlags|DevicePrimaryCtx(SetFlags|GetState)):flags": "CUctx_flags",
    r"cuEventCreate:Flags": "CUevent_flags",
    r"cuEventRecordWithFlags:flags": "CUevent_record_flags",
    r"cuStreamWaitEvent:Flags": "CUevent_wait_flags",
    r"cuStreamCreate(WithPriority)?:[fF]lags": "CUstream_flags",
    r"cuIpcOpenMemHandle:Flags": "CUipcMem_flags",
    r"cu(MemAllocManaged|StreamAttachMemAsync):flags": "CUmemAttach_flags",
    r"cuMemHostAlloc:Flags": "CUmemHostAlloc_flags",
    r"cuMemHostRegister:Flags": "CUmemHostRegister_flags",
    r"cuGetProcAddress:flags": "CUdriverProcAddress_flags",
    r"cu[A-Z]\w+:.*\.(requestedH|h)andleTypes": "CUmemAllocationHandleType",
    r"cuda\w+:.*\.handleTypes": "cudaMemAllocationHandleType",
    r"ncclCommShrink:shrinkFlags": "ncclShrinkFlags",
    r"ncclCommWindowRegister:winFlags": "ncclWindowFlags",
    r"ibv_(re)?reg_\w+:access": "ibv_access_flags",
    r"ibv_(modify|query)_qp:attr_mask": "ibv_qp_attr_mask",
    r"ibv_post_send:wr\.send_flags": "ibv_send_flags",
}
