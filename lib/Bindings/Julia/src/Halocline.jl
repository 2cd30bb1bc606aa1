"""
Compiles stencil programs, and runs them on Julia's arrays in place.

The library is the file that `HALOCLINE_LIBRARY` names, or else the
`libhalocline.so` that the dynamic loader finds.
"""
module Halocline

export DeviceArray, HaloclineError

include("library.jl")
include("arrays.jl")
include("programs.jl")
include("ranks.jl")
include("calls.jl")

end
