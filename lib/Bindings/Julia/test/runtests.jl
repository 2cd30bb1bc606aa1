# Tests the package. The GPU's tests run where HALOCLINE_CUDA_DRIVER is set.
using Halocline
using Halocline: Call, compile, entries, load, save, signature
using Test

const TEXT = """
!any = !stencil.field<?x?xf64, strides = [?, ?]>
!ring = !stencil.field<?xi32, halo = 2, boundary = periodic>
func.func @scale(%out: !any {stencil.name = "η"}, %in: !any, %by: f64) -> f64 {
  %a = stencil.load %in : !any
  %scaled = stencil.apply -> f64 {
    %x = stencil.access %a : f64
    %y = arith.mulf %x, %by : f64
    stencil.yield %y : f64
  }
  stencil.store %scaled to %out : !any
  %largest = stencil.reduce max %scaled : f64
  %peak = stencil.number %largest : f64
  return %peak : f64
}
func.func @wrap(%ring: !ring) {
  stencil.fill_halo %ring : !ring
  return
}
func.func @echo(%a: f32, %b: i64, %c: i1) -> (f32, i64, i1) {
  return %a, %b, %c : f32, i64, i1
}
"""

"The kind and the message of what `f` throws."
function failure(f)
    try
        f()
    catch e
        e isa HaloclineError || rethrow()
        return "$(e.kind): $(e.message)"
    end
    return "no failure"
end

# Julia keeps a copy of this package for its own tests.
const OFFSET_ARRAYS = joinpath(Sys.BINDIR, Base.DATAROOTDIR, "julia", "test",
                               "testhelpers", "OffsetArrays.jl")
isfile(OFFSET_ARRAYS) && include(OFFSET_ARRAYS)

"A vector that hides where its elements lie."
struct Shifted <: AbstractVector{Int32}
    parent::Vector{Int32}
end
Base.parent(a::Shifted) = a.parent
Base.size(a::Shifted) = size(a.parent)
Base.axes(a::Shifted) = (Base.IdentityUnitRange(-1:length(a.parent)-2),)
Base.getindex(a::Shifted, i::Int) = a.parent[i+2]

@testset "Halocline" begin
    program = compile(TEXT)
    scale = Call(program, "scale"; threads = 2)

    @testset "signatures" begin
        @test entries(program) == ["scale", "wrap", "echo"]
        (; arguments, results) = signature(program, "scale")
        @test arguments[1] == (name = "η", type = Float64, is_field = true, written = true,
                               axes = "xy", halo = [(0, 0), (0, 0)])
        @test !arguments[2].written && !arguments[3].is_field
        @test results == [Float64]
    end

    @testset "tuning" begin
        log = tempname()
        withenv("HALOCLINE_TUNE_LOG" => log, "HALOCLINE_CACHE_DIR" => "") do
            a, out = rand(40, 4), zeros(40, 4)
            @test Call(compile(TEXT; tune = true), "scale")(out, a, 2.0) == 2maximum(a)
            @test out == 2a
        end
        @test startswith(read(log, String), "scale\t")
    end

    @testset "debugging" begin
        watched, a = Call(compile(TEXT; debug = true), "scale"), ones(5, 4)
        @test watched(zeros(5, 4), a, 2.0) == 2
        a[3, 2] = NaN
        error = try watched(zeros(5, 4), a, 2.0) catch caught caught end
        @test error.kind == :not_finite
        @test endswith(error.message, "a NaN is stored in 'η' at (x, y) = (2, 1)")
    end

    @testset "arrays and views are used in place" begin
        a, b = rand(5, 4), zeros(5, 4)
        @test scale(b, a, 2) === 2 * maximum(a)
        @test b == 2a
        big = zeros(10, 9)
        scale(view(big, 10:-2:1, 2:2:8), a, 3.0)
        @test big[10:-2:1, 2:2:8] == 3a
        @test count(!iszero, big) == length(a)
        turned = zeros(4, 5)
        scale(turned, transpose(a), 1.0)
        @test turned == a'
    end

    @testset "an OffsetArray is used in place" begin
        if isfile(OFFSET_ARRAYS)
            ring = OffsetArrays.OffsetArray(Int32[0, 0, 1, 2, 3, 0, 0], -1:5)
            Call(program, "wrap")(ring)
            @test ring[-1:5] == [2, 3, 1, 2, 3, 1, 2]
            out, a = OffsetArrays.OffsetArray(zeros(5, 4), -2:2, 7:10), rand(3, 4)
            scale(view(out, -1:1, :), a, 2.0)
            @test parent(out) == [zeros(1, 4); 2a; zeros(1, 4)]
        else
            @test_skip false
        end
    end

    @testset "the parent of an array that has no strides" begin
        ring = Shifted(Int32[0, 0, 1, 2, 3, 0, 0])
        wrap = Call(program, "wrap")
        @test wrap(parent(ring)) === nothing
        @test [ring[i] for i in -1:5] == [2, 3, 1, 2, 3, 1, 2]
        @test occursin(r"^argument: .*pass its parent", failure(() -> wrap(ring)))
    end

    @testset "narrow integers" begin
        for (T, name) in ((Int8, "i8"), (Int16, "i16"), (UInt8, "ui8"))
            text = """
            func.func @top(%a: !stencil.field<?x$name>) -> i32 {
              %now = stencil.load %a : !stencil.field<?x$name>
              %most = stencil.reduce max %now : i32
              %result = stencil.number %most : i32
              return %result : i32
            }"""
            @test Call(compile(text), "top")([typemin(T), typemax(T)]) == typemax(T)
        end
    end

    @testset "numbers keep their types" begin
        @test Call(program, "echo")(1.5, typemin(Int64), true) ===
              (1.5f0, typemin(Int64), true)
    end

    @testset "a call outlives its saved module" begin
        echo = mktempdir() do folder
            save(joinpath(folder, "é.hcm"), program)
            loaded = load(joinpath(folder, "é.hcm"))
            call = Call(loaded, "echo")
            finalize(loaded)
            call
        end
        GC.gc()
        @test echo(1, 2, false) === (1.0f0, 2, false)
        finalize(echo)
        @test startswith(failure(() -> echo(1, 2, false)), "argument: ")
    end

    @testset "tasks may share a call" begin
        outputs = [zeros(64, 64) for _ in 1:16]
        @sync for (n, out) in pairs(outputs)
            Threads.@spawn scale(out, ones(64, 64), n)
        end
        @test all(all(==(n), out) for (n, out) in pairs(outputs))
    end

    @testset "failures are exceptions" begin
        out = zeros(2, 2)
        @test startswith(failure(() -> compile("func.func @f("; source_name = "f.mlir")),
                         "compile: f.mlir:1:")
        @test_logs (:warn, r"nearest known attribute is stencil.math") compile(
            "func.func @f() attributes {stencil.maths = \"fast\"} { return }")
        @test occursin(r"^argument: .*z80", failure(() -> compile(TEXT; target = "z80")))
        @test startswith(failure(() -> load("no such file")), "io: ")
        @test startswith(failure(() -> load(@__FILE__)), "module: ")
        @test occursin("absent", failure(() -> Call(program, "absent")))
        @test occursin("takes 3 arguments, not 1", failure(() -> scale(out)))
        for wrong in (ones(Float32, 2, 2), ones(ComplexF64, 2, 2), ones(2), ones(9, 9),
                      ones(2, 2, 1, 1), trues(2, 2), view(ones(3, 3), [1, 3], 1:2), "text")
            @test startswith(failure(() -> scale(out, wrong, 1.0)), "argument: ")
        end
        @test iszero(out)
    end

    @testset "device pointers" begin
        if haskey(ENV, "HALOCLINE_CUDA_DRIVER")
            on_gpu = Call(compile(TEXT; target = "cuda"), "scale")
            a = rand(6, 4)
            source, out = DeviceArray(a), DeviceArray(zeros(3, 4))
            odd_rows = DeviceArray{Float64}(source.address, (3, 4); strides = (2, 6),
                                            owner = source)
            @test on_gpu(out, odd_rows, 2.0) == 2 * maximum(a[1:2:end, :])
            @test Array(out) == 2a[1:2:end, :]
            @test startswith(failure(() -> on_gpu(a, a, 1.0)), "argument: ")
        else
            @test_skip "no CUDA driver is named"
        end
    end
end
