# The C library: where it is, and its statuses as exceptions.

library::String = ""

function __init__()
    global library = get(ENV, "HALOCLINE_LIBRARY", "libhalocline.so")
end

const FAULTS = (:compile, :argument, :module, :device, :memory, :io, :interrupted,
                :not_finite, :no_derivative)

"""
A refusal or a failure. Its `kind` is `:compile`, `:argument`, `:module`,
`:device`, `:memory`, `:io`, `:not_finite` or `:no_derivative`.
"""
struct HaloclineError <: Exception
    kind::Symbol
    message::String
end

Base.showerror(io::IO, e::HaloclineError) = print(io, "HaloclineError: ", e.message)

refuse(message...) = throw(HaloclineError(:argument, string(message...)))

# The message belongs to the thread, so nothing may yield before it is read.
function check(status::Int32)
    status == 0 && return nothing
    message = unsafe_string(@ccall library.hc_last_error()::Cstring)
    throw(HaloclineError(get(FAULTS, Int(status), :unknown), message))
end

"An object that owns the C `handle`. Passing it to `ccall` keeps it alive."
abstract type Owner end

Base.unsafe_convert(::Type{Ptr{Cvoid}}, owner::Owner) = owner.handle
Base.deepcopy_internal(owner::Owner, ::IdDict) = owner
