# Calls the example for many ranks from Julia, through the MPI library itself.

using Halocline: Call, Decomposition, HaloclineError, compile
using Libdl

const MPI = dlopen(get(ENV, "MPI4PY_LIBMPI", "libmpi.so"), RTLD_GLOBAL)
# Open MPI's Fortran handles.
const WORLD, SELF = 0, 1

@ccall $(dlsym(MPI, :MPI_Init))(C_NULL::Ptr{Cvoid}, C_NULL::Ptr{Cvoid})::Cint
rank = parse(Int, ENV["OMPI_COMM_WORLD_RANK"])
program = compile(read(ARGS[1], String))
start(x) = [sin(i * j + k) for i in first(x)-2:last(x)+2, j in -1:8, k in 1:2]

x = (1:3, 4:10)[rank+1]
share, whole = start(x), start(1:10)
shared = Call(program, "mix"; decomposition = Decomposition(WORLD, x, 1:6))
alone = Call(program, "mix"; decomposition = Decomposition(SELF, 1:10, 1:6))
@assert shared(share, 0.1) === alone(whole, 0.1)
@assert share[3:end-2, 3:end-2, :] == whole[x .+ 2, 3:end-2, :]

for wrong in ("text", zeros(Float32, 9, 9, 2))
    outcome = try
        shared(rank == 1 ? wrong : share, 0.1)
    catch error
        error
    end
    @assert outcome isa HaloclineError && outcome.kind == :argument
end

# The ranks hold two opposite shares of four, and the other two are holes.
y = (1:2, 3:6)[rank+1]
holed = Decomposition(WORLD, x, y; holes_in = (10, 6))
text = replace(read(ARGS[1], String), "stencil.split" => "stencil.holes, stencil.split")
share = start(x)[:, first(y):last(y)+4, :]
whole = start(1:10)
whole[3:5, 5:8, :] .= 0
whole[6:12, 3:4, :] .= 0
refusal = try
    Call(program, "mix"; decomposition = holed)(share, 0.1)
catch error
    error
end
@assert occursin("lacks stencil.holes", refusal.message)
Call(compile(text), "mix"; decomposition = holed)(share, 0.1)
alone(whole, 0.1)
@assert share[3:end-2, 3:end-2, :] == whole[x .+ 2, y .+ 2, :]

@ccall $(dlsym(MPI, :MPI_Finalize))()::Cint
println("done")
