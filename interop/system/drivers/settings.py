"""The variables that are known to select or tune a driver. Only these are stored readably.

A prefix would not do: `VK_` and `AMD_` also begin the names of other programs' passwords.
"""

import re
from collections.abc import Mapping

HIDDEN = "(set)"  # in place of a value that might be a secret

_NAMES_BY_DRIVER = {
    "The loaders, and the libraries with which interop reaches them": """
        GLCONTEXT_DEVICE_INDEX GLCONTEXT_GLVERSION GLCONTEXT_LINUX_LIBEGL GLCONTEXT_LINUX_LIBGL
        GLCONTEXT_LINUX_LIBX11 LD_LIBRARY_PATH LD_PRELOAD OCL_ICD_ASSUME_ICD_EXTENSION OCL_ICD_DEBUG
        OCL_ICD_DEFAULT_PLATFORM OCL_ICD_ENABLE_TRACE OCL_ICD_FILENAMES OCL_ICD_PLATFORM_SORT OCL_ICD_VENDORS
        OPENCL_LAYERS OPENCL_LAYER_PATH OPENCL_VENDOR_PATH PYGLFW_LIBRARY PYGLFW_LIBRARY_VARIANT
        PYOPENCL_BUILD_OPTIONS PYOPENCL_COMPILER_OUTPUT PYOPENCL_CTX PYOPENCL_HOME PYOPENCL_NO_CACHE
        VK_ADD_DRIVER_FILES VK_ADD_LAYER_PATH VK_DRIVER_FILES VK_ICD_FILENAMES VK_INSTANCE_LAYERS
        VK_LAYER_PATH VK_LOADER_DEBUG VK_LOADER_DRIVERS_DISABLE VK_LOADER_DRIVERS_SELECT
        VK_LOADER_LAYERS_DISABLE VK_LOADER_LAYERS_ENABLE __EGL_VENDOR_LIBRARY_DIRS
        __EGL_VENDOR_LIBRARY_FILENAMES __GLX_VENDOR_LIBRARY_NAME
    """,
    "Mesa": """
        ACO_DEBUG AGX_MESA_DEBUG AMD_DEBUG AMD_FORCE_FAMILY AMD_TEX_ANISO ANV_DEBUG ANV_DEBUG_WAIT_FOR_ATTACH
        ANV_PRIMITIVE_REPLICATION_MAX_VIEWS ANV_PRINTF_BUFFER_SIZE ANV_QUEUE_OVERRIDE ANV_SPARSE
        ANV_SPARSE_USE_TRTT ASAHI_MESA_DEBUG CLC_DEBUG D3D12_DEBUG DRAW_FSE DRAW_NO_FSE DRAW_USE_LLVM
        DRIRC_CONFIGDIR DRI_NO_MSAA DRI_PRIME DRI_PRIME_DEBUG EGL_LOG_LEVEL EGL_PLATFORM ETNA_MESA_DEBUG
        FD_MESA_DEBUG GALLIUM_DRIVER GALLIUM_DUMP_CPU GALLIUM_HUD GALLIUM_LOG_FILE GALLIUM_NOOP GALLIUM_NOSSE
        GALLIUM_OVERRIDE_CPU_CAPS GALLIUM_PRINT_OPTIONS GALLIUM_THREAD GALLIUM_TRACE GALLIUM_TRACE_TC
        GALLIUM_TRACE_TRIGGER GALLIVM_DEBUG GALLIVM_LLC_OPTIONS GALLIVM_PERF GBM_ALWAYS_SOFTWARE GBM_BACKEND
        GBM_BACKENDS_PATH HASVK_ALWAYS_BINDLESS HASVK_DISABLE_SECONDARY_CMD_BUFFER_CALLS HASVK_QUEUE_OVERRIDE
        HASVK_USERSPACE_RELOCS I915_DEBUG I915_DUMP_CMD I915_NO_HW INTEL_BLACKHOLE_DEFAULT INTEL_DEBUG
        INTEL_DECODE INTEL_EXTENDED_METRICS INTEL_FORCE_PROBE INTEL_MEASURE INTEL_MODIFIER_OVERRIDE
        INTEL_NO_HW INTEL_PRECISE_TRIG INTEL_SHADER_ASM_READ_PATH INTEL_SHADER_BIN_DUMP_PATH
        INTEL_SHADER_DUMP_FILTER INTEL_SHADER_OPTIMIZER_PATH INTEL_SIMD_DEBUG IR3_SHADER_DEBUG
        LIBGL_ALWAYS_INDIRECT LIBGL_ALWAYS_SOFTWARE LIBGL_DEBUG LIBGL_DRI2_DISABLE LIBGL_DRI3_DISABLE
        LIBGL_DRIVERS_PATH LIBGL_KOPPER_DISABLE LIBGL_KOPPER_DRI2 LIBGL_NO_DRAWARRAYS LIBGL_SHOW_FPS
        LIMA_DEBUG LP_CONTEXT_RESET_FILE LP_DEBUG LP_FORCE_SSE2 LP_NATIVE_VECTOR_WIDTH LP_NO_RAST
        LP_NUM_THREADS LP_PERF MESA_COMPUTE_PBO MESA_D3D12_DEFAULT_ADAPTER_NAME MESA_DEBUG
        MESA_DISK_CACHE_DATABASE MESA_DISK_CACHE_MULTI_FILE MESA_DISK_CACHE_SINGLE_FILE
        MESA_DRICONF_EXECUTABLE_OVERRIDE MESA_EXTENSION_MAX_YEAR MESA_EXTENSION_OVERRIDE
        MESA_GLES_VERSION_OVERRIDE MESA_GLSL MESA_GLSL_CACHE_DIR MESA_GLSL_CACHE_DISABLE
        MESA_GLSL_CACHE_MAX_SIZE MESA_GLSL_VERSION_OVERRIDE MESA_GL_VERSION_OVERRIDE
        MESA_LOADER_DRIVER_OVERRIDE MESA_LOG_FILE MESA_LOG_FILE_AUTO MESA_LOG_LEVEL MESA_LOG_PREFIX
        MESA_NO_ERROR MESA_NO_MINMAX_CACHE MESA_PROCESS_NAME MESA_SHADER_CACHE_DIR MESA_SHADER_CACHE_DISABLE
        MESA_SHADER_CACHE_MAX_SIZE MESA_SHADER_CACHE_SHOW_STATS MESA_SHADER_CAPTURE_PATH MESA_SHADER_DUMP_PATH
        MESA_SHADER_READ_PATH MESA_SPIRV_DUMP_PATH MESA_SPIRV_READ_PATH MESA_VK_ABORT_ON_DEVICE_LOSS
        MESA_VK_DEVICE_SELECT MESA_VK_DEVICE_SELECT_DEBUG MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE
        MESA_VK_ENABLE_SUBMIT_THREAD MESA_VK_TRACE MESA_VK_VALIDATE_SHADER_BINARIES MESA_VK_VERSION_OVERRIDE
        MESA_VK_WSI_DEBUG MESA_VK_WSI_HEADLESS_SWAPCHAIN MESA_VK_WSI_PRESENT_MODE NIR_DEBUG NIR_SKIP
        NOUVEAU_USE_ZINK NVK_DEBUG PANVK_DEBUG PAN_MESA_DEBUG PVR_DEBUG R600_DEBUG R600_DEBUG_COMPUTE
        R600_DUMP_SHADERS R600_HYPERZ R600_NIR_DEBUG R600_TEX_ANISO RADEON_DEBUG RADV_DEBUG RADV_EXPERIMENTAL
        RADV_FORCE_FAMILY RADV_FORCE_VRS RADV_FORCE_VRS_CONFIG_FILE RADV_PERFTEST RADV_PROFILE_PSTATE
        RADV_TEX_ANISO RUSTICL_CL_VERSION RUSTICL_DEBUG RUSTICL_DEVICE_TYPE RUSTICL_ENABLE RUSTICL_FEATURES
        RUSTICL_MAX_WORK_GROUPS SOFTPIPE_DEBUG SP_NO_RAST ST_DEBUG SVGA_DEBUG SVGA_EXTRA_LOGGING
        SVGA_FORCE_SWTNL SVGA_NO_LOGGING SVGA_NO_SWTNL TGSI_PRINT_SANITY TU_DEBUG V3D_DEBUG VC4_DEBUG
        VIRGL_DEBUG VN_DEBUG VN_PERF ZINK_DEBUG ZINK_DESCRIPTORS
    """,
    "Mesa's driconf options, each of which a variable of its name overrides": """
        adaptive_sync alias_shader_extension allow_compressed_fallback allow_draw_out_of_order
        allow_extra_pp_tokens allow_glsl_120_subset_in_110 allow_glsl_builtin_const_expression
        allow_glsl_builtin_variable_redeclaration allow_glsl_compat_shaders
        allow_glsl_cross_stage_interpolation_mismatch allow_glsl_embedded_structure_declarations
        allow_glsl_extension_directive_midshader allow_glsl_relaxed_es allow_higher_compat_version
        allow_invalid_glx_destroy_window allow_multisampled_copyteximage allow_rgb10_configs
        allow_rgb16_configs allow_rgb565_configs allow_vertex_texture_bias always_flush_batch
        always_flush_cache always_have_depth_buffer block_on_depleted_buffers compression_control_enabled
        custom_border_colors_without_format disable_arb_gpu_shader5 disable_blend_func_extended
        disable_conservative_lrz disable_explicit_sync_heuristic disable_glsl_line_continuations
        disable_throttling disable_uniform_array_resize do_dce_before_clip_cull_analysis dri_driver
        dual_color_blend_by_location fake_sparse force_compat_profile force_compat_shaders
        force_direct_glx_context force_explicit_uniform_loc_zero force_gl_depth_component_type_int
        force_gl_map_buffer_synchronized force_gl_renderer force_gl_vendor force_glsl_abs_sqrt
        force_glsl_extensions_warn force_glsl_version force_guc_low_latency force_indirect_descriptors
        force_integer_tex_nearest force_protected_content_check force_vk_vendor format_l8_srgb_enable_readback
        fp64_workaround_enabled generated_indirect_ring_threshold generated_indirect_threshold
        gles_apply_bgra_dest_swizzle gles_emulate_bgra gles_samples_passed_value
        glsl_correct_derivatives_after_discard glsl_ignore_write_to_readonly_var glsl_zero_init
        glthread_nop_check_framebuffer_status glx_clear_context_reset_isolation_bit glx_extension_override
        ignore_discard_framebuffer ignore_map_unsynchronized indirect_gl_extension_override
        intel_binding_table_block_size intel_disable_threaded_context intel_enable_wa_14018912822
        intel_enable_wa_14024015672_msaa intel_force_compute_surface_prefetch intel_force_sampler_prefetch
        intel_sampler_route_to_lsc intel_storage_cache_policy_wt intel_tbimr intel_te_distribution
        intel_vf_distribution keep_native_window_glx_drawable limit_trig_input_range lower_depth_range_rate
        mesa_extension_override mesa_glthread mesa_glthread_driver mesa_no_error mesa_pin_threads no_16bit
        no_fp16 override_vram_size precise_trig query_clear_with_blorp_threshold
        query_copy_with_shader_threshold radeonsi_clamp_div_by_zero radeonsi_inline_uniforms
        radeonsi_no_infinite_interp radeonsi_sync_compile radeonsi_zerovram radv_invariant_geom radv_zero_vram
        shader_precompile shader_spilling_rate transcode_astc transcode_etc vblank_mode
        vertex_program_default_out virgl_shader_sync vk_dont_care_as_load vk_lower_terminate_to_discard
        vk_require_astc vk_require_etc2 vk_wsi_disable_unordered_submits vk_wsi_force_bgra8_unorm_first
        vk_wsi_force_swapchain_to_current_extent vk_x11_ensure_min_image_count vk_x11_ignore_suboptimal
        vk_x11_override_min_image_count vk_x11_strict_image_count vk_xwayland_wait_ready vk_zero_vram
        vs_position_always_invariant vs_position_always_precise zero_invalidated_buffers
    """,
    "PoCL": """
        POCL_AFFINITY POCL_BINARY_SPECIALIZE_WG POCL_CACHE_DIR POCL_CPU_LOCAL_MEM_SIZE POCL_CPU_MAX_CU_COUNT
        POCL_CPU_VENDOR_ID_OVERRIDE POCL_DEBUG POCL_DEVICES POCL_DRIVER_VERSION_OVERRIDE
        POCL_EXTRA_BUILD_FLAGS POCL_FORCE_PARALLEL_OUTER_LOOP POCL_FULL_REPLICATION_THRESHOLD
        POCL_IGNORE_CL_STD POCL_KERNELLIB_NAME POCL_KERNEL_CACHE POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES
        POCL_LLVM_ALWAYS_INLINE POCL_LLVM_CPU_NAME POCL_LLVM_VERIFY POCL_MAX_COMPUTE_UNITS
        POCL_MAX_PTHREAD_COUNT POCL_MAX_WORK_GROUP_SIZE POCL_MEMORY_LIMIT POCL_PLATFORM_NAME_OVERRIDE
        POCL_PREGION_VALUE_REMAT POCL_PTHREAD_MIN_THREADS POCL_SIGFPE_HANDLER POCL_STARTUP_DELAY POCL_TRACING
        POCL_VECTORIZER_FORCE_VECTOR_WIDTH POCL_VECTORIZER_PREFER_VECTOR_WIDTH POCL_VECTORIZER_REMARKS
        POCL_WILOOPS_MAX_UNROLL_COUNT POCL_WORK_GROUP_METHOD POCL_WORK_GROUP_SPECIALIZATION
    """,
    "NVIDIA": """
        CUDA_AUTO_BOOST CUDA_CACHE_DISABLE CUDA_CACHE_MAXSIZE CUDA_CACHE_PATH CUDA_DEVICE_MAX_CONNECTIONS
        CUDA_DEVICE_ORDER CUDA_FORCE_PTX_JIT CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING CUDA_VISIBLE_DEVICES
        __GL_ALLOW_FXAA_USAGE __GL_FSAA_MODE __GL_GSYNC_ALLOWED __GL_LOG_MAX_ANISO __GL_MaxFramesAllowed
        __GL_SHADER_DISK_CACHE __GL_SHADER_DISK_CACHE_PATH __GL_SHADER_DISK_CACHE_SIZE
        __GL_SHADER_DISK_CACHE_SKIP_CLEANUP __GL_SYNC_DISPLAY_DEVICE __GL_SYNC_TO_VBLANK
        __GL_THREADED_OPTIMIZATIONS __GL_VRR_ALLOWED __GL_YIELD __NV_PRIME_RENDER_OFFLOAD
        __NV_PRIME_RENDER_OFFLOAD_PROVIDER __VK_LAYER_NV_optimus
    """,
    "ROCm": """
        AMD_COMGR_CACHE AMD_COMGR_CACHE_DIR AMD_DIRECT_DISPATCH AMD_LOG_LEVEL AMD_OCL_BUILD_OPTIONS
        AMD_OCL_BUILD_OPTIONS_APPEND AMD_OCL_LINK_OPTIONS AMD_OCL_LINK_OPTIONS_APPEND AMD_OPT_FLUSH
        AMD_SERIALIZE_COPY AMD_SERIALIZE_KERNEL AMD_VULKAN_ICD GPU_DEVICE_ORDINAL GPU_ENABLE_WAVE32_MODE
        GPU_ENABLE_WGP_MODE GPU_FORCE_64BIT_PTR GPU_MAX_ALLOC_PERCENT GPU_MAX_HEAP_SIZE GPU_MAX_HW_QUEUES
        GPU_MAX_WORKGROUP_SIZE GPU_SINGLE_ALLOC_PERCENT GPU_USE_SYNC_OBJECTS HSA_CU_MASK HSA_ENABLE_INTERRUPT
        HSA_ENABLE_SDMA HSA_OVERRIDE_GFX_VERSION HSA_XNACK ROCR_VISIBLE_DEVICES ROC_ACTIVE_WAIT_TIMEOUT
        ROC_ENABLE_PRE_VEGA ROC_GLOBAL_CU_MASK
    """,
    "Intel's OpenCL": """
        CL_CONFIG_CPU_EXPENSIVE_MEM_OPT CL_CONFIG_CPU_FORCE_GLOBAL_MEM_SIZE CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE
        CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE CL_CONFIG_CPU_FORCE_PRIVATE_MEM_SIZE CL_CONFIG_CPU_TARGET_ARCH
        CL_CONFIG_CPU_VECTORIZER_MODE CL_CONFIG_USE_VECTORIZER DPCPP_CPU_NUM_CUS IGC_EnableDPEmulation
        NEOReadDebugKeys NEO_CACHE_DIR NEO_CACHE_MAX_SIZE NEO_CACHE_PERSISTENT OverrideDefaultFP64Settings
        cl_cache_dir
    """,
}
_KNOWN = frozenset(name for names in _NAMES_BY_DRIVER.values() for name in names.split())
_RECORDED_BY_RELEASE_1_1 = re.compile(
    r"(OCL|OPENCL|POCL|PYOPENCL|CL_CONFIG|RUSTICL|MESA|LIBGL|GALLIUM|LP|DRI|ZINK|RADV|EGL|__EGL|__GL|__GLX"
    r"|__NV|__VK|VK|CUDA|HSA|ROCR|GPU|AMD|NEO|INTEL|GLCONTEXT|PYGLFW)_|LD_(PRELOAD|LIBRARY_PATH)$|vblank_mode$"
)
_FURTHER_FAMILIES = re.compile(
    r"(GALLIVM|GBM|NIR|LVP|ANV|ACO|RADEON|R600|NOUVEAU|NVK|SVGA|VIRGL|ROC|IGC|mesa|radeonsi|radv|anv)_"
)


def is_known(name: str) -> bool:
    return name in _KNOWN


def may_affect_drivers(name: str) -> bool:
    """Return whether the variable is a known setting, or is named as one that a later driver may add."""
    return is_known(name) or was_recorded_by_release_1_1(name) or bool(_FURTHER_FAMILIES.match(name))


def was_recorded_by_release_1_1(name: str) -> bool:
    return bool(_RECORDED_BY_RELEASE_1_1.match(name))


def readable(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with the values of drivers' known settings only, for a person to read."""
    return {name: value if is_known(name) else HIDDEN for name, value in variables.items()}
