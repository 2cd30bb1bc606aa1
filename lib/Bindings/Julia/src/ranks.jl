# Says which MPI rank owns which cells.

"""
    Decomposition(communicator, x, y = 1:1; holes_in = nothing)

This rank owns the cells in the ranges `x` and `y`, counted from 1. The
communicator is a Fortran handle, as `MPI_Comm_c2f` gives. All its ranks call this.
With the whole grid's cells along x and y as `holes_in`, some shares may have no rank.
"""
mutable struct Decomposition <: Owner
    handle::Ptr{Cvoid}

    function Decomposition(communicator::Integer, x::AbstractUnitRange,
                           y::AbstractUnitRange = 1:1;
                           holes_in::Union{Tuple{Integer,Integer},Nothing} = nothing)
        low, high = Int64[first(x) - 1, first(y) - 1], Int64[last(x), last(y)]
        handle = Ref(C_NULL)
        if isnothing(holes_in)
            check(@ccall library.hc_decomposition_create(
                communicator::Int64, low::Ptr{Int64}, high::Ptr{Int64},
                handle::Ref{Ptr{Cvoid}})::Int32)
        else
            cells = Int64[holes_in...]
            check(@ccall library.hc_decomposition_create_with_holes(
                communicator::Int64, low::Ptr{Int64}, high::Ptr{Int64},
                cells::Ptr{Int64}, handle::Ref{Ptr{Cvoid}})::Int32)
        end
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
