"""Device profiles: everything that makes kernels differ from one device to another."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from clarinet.ir.types import DType
from clarinet.kernels.targets.dot_products import DotProduct
from clarinet.kernels.targets.sub_groups import SubGroups

WeightLoader: TypeAlias = Literal["buffer", "image", "shared"]


@dataclass(frozen=True)
class Profile:
    """The first fields suit a family of devices; the driver reports the rest."""

    schedule: Literal["registers", "local"]
    """Where matrix products keep their tiles."""
    vector_width: int
    """Floats in the widest vector that is worth using."""
    accumulators: int
    """Vectors of sums that a work-item can hold in registers, with room left for operands."""
    depth_step: int
    """Channels that the registers schedule reads at once. A CPU broadcasts one from memory."""
    group_size: int
    """Work-items in a group, where the algorithm does not care."""
    tile_group_size: int
    """The same, for kernels in which each work-item does a whole register tile."""
    max_items_per_task: int
    """The most work-items that may share one reduction through local memory."""
    flush_interval: int = 0
    """Launches between flushes, for drivers that otherwise start late; 0 for none."""
    replays_commands: bool = False
    """Whether a plan's launches are faster from a command buffer. Only measuring sets it."""
    declare_group_size: bool = True
    """Whether `reqd_work_group_size` helps the compiler."""
    half_is_faster: bool = False
    """Whether a product may take less time on operands that are stored in half."""
    sums_in_half: bool = False
    """Whether, if the device has half arithmetic, that multiplies faster than float does."""
    packs_halves_of_two_items: bool = False
    """Whether that takes threads of twice as many work-items, which have half the registers."""
    cheap_buffers: int = 64
    """How many buffers a kernel can take before each further one makes its launch slower."""
    recurrent_weight_bytes: int = 0
    """The most that one work-group can read in the time that launching a cell's kernels takes."""
    launch_cost: int = 0
    """The simple operations that a compute unit can do in the time that a launch takes."""
    splits_unaligned_vectors: bool = False
    """Whether the compiler turns a vector that may be unaligned into scalar loads."""
    registers: int = 255
    """The 32-bit registers that a work-item can use before it spills."""
    splits_half_vectors: bool = False
    """Whether it does that to `vloada_half` and `vstorea_half` too, but not to a `half4`."""
    spills_arrays: bool = False
    """Whether an array may lie in private memory even if the loops over it could be unrolled."""
    unrolls_eagerly: bool = False
    """Whether the compiler unrolls a loop whose count it knows, even if registers then spill."""
    has_immediate_offsets: bool = True
    """Whether a load adds a constant to its pointer for free. If not, a step is cheaper."""
    widens_each_offset: bool = False
    """Whether the compiler makes a 64-bit addition of each integer that is added to a pointer."""
    has_buffer_handles: bool = False
    """Whether it loads through a buffer's handle, so that a pointer into either of two is slow."""
    items_to_fill_a_unit: int = 0
    """Work-items with register tiles that keep a compute unit busy; 0 if any number does."""
    weight_loader: WeightLoader = "buffer"
    """How register tiles best get their weights: each from a buffer, each through the texture
    unit, or once for a whole wave."""
    inline_builtins: bool = False
    """Whether to replace small built-in functions that the driver would call out of line."""
    replaces_transcendentals: bool = False
    """Whether to replace those that the family's open driver may not link, or keeps in memory."""
    needs_aligned_halves: bool = False
    """Whether the driver's `vload_half` and `vstore_half` may crash on an unaligned vector."""
    has_avx512: bool = False
    """Whether the CPU has it. PoCL's library then uses it, though its compiler may not know to."""
    aborts_on_assembly: bool = False
    """Whether inline assembly ends the process, so that not even a probe may try it."""
    reads_in_place: bool = False
    """Whether kernels can read the host's own arrays, as fast wherever a vector starts."""
    has_persistent_kernel: bool = False
    """Whether work-groups are threads that can share memory through Clang's atomics."""
    wave_size: int = 32
    """Work-items that a GPU runs in lockstep."""
    gains_from_sub_groups: bool = False
    """Whether to probe for them."""
    emulates_int64: bool = False
    """Whether a 64-bit multiply-add takes so many instructions that two products cost less."""
    emulates_signed_dot: bool = False
    """Whether only the dot product of unsigned by signed bytes is an instruction."""
    reserves_quad: bool = False
    """Whether the compiler may refuse that word as a name, as OpenCL C allows it to."""

    compute_units: int = 1
    max_group_size: int = 256
    local_memory: int = 32 << 10
    max_allocation: int = 128 << 20
    max_image_extent: int = 0
    """The most pixels along either side of an image; 0 if the device has no images."""
    has_float64: bool = False
    has_int64: bool = True
    has_command_buffers: bool = False
    has_exact_division: bool = False
    """Whether quotients and square roots of float32 are correctly rounded."""
    dot_product: DotProduct | None = None
    """Found by a probe, once a model needs it."""
    sub_groups: SubGroups | None = None
    """Found by a probe. Their size is the compiler's choice, and need not be `wave_size`."""
    has_tensor_cores: bool = False
    """Whether a probe has run NVIDIA's `mma`, `ldmatrix` and `cp.async` in 96 KB of memory."""
    has_warpgroups: bool = False
    """Whether a probe has run Hopper's `wgmma`, through reloaded PTX, in 226 KB of memory."""
    has_grid_barrier: bool = False
    """Whether a probe has run NVIDIA's barrier across work-groups, each with 97 KB of memory."""
    has_half_arithmetic: bool = False

    @property
    def runs_items_in_turn(self) -> bool:
        """Whether work-items are rounds of a loop, as on a CPU, so that few and long are best."""
        return self.max_items_per_task == 1

    @property
    def has_few_registers(self) -> bool:
        """Whether the addresses of a tile's rows take as much room as its sums do."""
        return self.registers <= 64

    @property
    def has_wide_multiply(self) -> bool:
        """Whether a GPU adds the product of two ints to a long in one instruction."""
        return self.has_tensor_cores and self.has_int64

    @property
    def items_to_fill(self) -> int:
        return self.items_to_fill_a_unit * self.compute_units

    @property
    def operations_in_a_launch(self) -> int:
        return self.launch_cost * self.compute_units

    @property
    def has_room_to_cooperate(self) -> bool:
        """In local memory, for a vector of the widest type from each work-item of a group."""
        return self.local_memory >= 8 * self.vector_width * self.group_size

    def supports(self, dtype: DType) -> bool:
        return dtype.itemsize < 8 or (self.has_float64 if dtype.kind == "f" else self.has_int64)
