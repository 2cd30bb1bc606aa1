# Says which MPI rank owns which cells.

"""
    Decomposition(communicator, x, y = 1:1)

This rank owns the cells in the ranges `x` and `y`, counted from 1. The
communicator is a Fortran handle, as `MPI_Comm_c2f` gives. All its ranks call this.
"""
mutable struct Decomposition <: Owner
    handle::Ptr{Cvoid}

    function Decomposition(communicator::Integer, x::AbstractUnitRange,
                           y::AbstractUnitRange = 1:1)
        low, high = Int64[first(x) - 1, first(y) - 1], Int64[last(x), last(y)]
        handle = Ref(C_NULL)
        check(@ccall library.hc_decomposition_create(
            communicator::Int64, low::Ptr{Int64}, high::Ptr{Int64},
            handle::Ref{Ptr{Cvoid}})::Int32)
        return finalizer(new(handle[])) do decomposition
            @ccall library.hc_decomposition_release(decomposition::Ptr{Cvoid})::Cvoid
            decomposition.handle = C_NULL
        end
    end
end

"Runs `prepare`. If it throws, so does the call that the other ranks wait in."
function together(prepare, decomposition::Union{Decomposition,Nothing})
    try
        prepare()
    catch error
        isnothing(decomposition) && rethrow()
        message = error isa HaloclineError ? error.message : sprint(showerror, error)
        status = findfirst(==(:argument), FAULTS)
        @ccall library.hc_decomposition_refuse(
            decomposition::Ptr{Cvoid}, status::Int32, message::Cstring)::Int32
        rethrow()
    end
end
