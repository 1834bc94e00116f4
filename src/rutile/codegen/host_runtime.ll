; Linked into every kernel for the cpu device. What a kernel does not use is dropped.

; Runs the threads of one block, each a suspended coroutine in %handles, until none can go on.
; A thread's state is one bit: 1 ready, 2 waiting for its warp, 4 for its block, 8 done, 16 waiting for other blocks.
; With %yields it also stops when a thread has paused, which may be waiting for another block.
; Gives the union of the states of the threads that are not done.
define internal i8 @rutile_schedule(ptr %handles, ptr %states, i64 %count, i1 %yields) {
entry:
  br label %warp

warp:
  %first = phi i64 [0, %entry], [%end, %warp_blocked], [0, %round_mixed], [0, %release_block]
  %block_states = phi i8 [0, %entry], [%all_states, %warp_blocked], [0, %round_mixed], [0, %release_block]
  %full_end = add i64 %first, 32
  %end = call i64 @llvm.umin.i64(i64 %full_end, i64 %count)
  br label %lane

lane:
  %rank = phi i64 [%first, %warp], [%next_rank, %lane_waits], [%first, %release_warp]
  %earlier_states = phi i8 [0, %warp], [%warp_states, %lane_waits], [0, %release_warp]
  %state_address = getelementptr i8, ptr %states, i64 %rank
  %before = load i8, ptr %state_address
  %is_ready = icmp eq i8 %before, 1
  br i1 %is_ready, label %resume, label %lane_waits

resume:
  %handle_address = getelementptr ptr, ptr %handles, i64 %rank
  %handle = load ptr, ptr %handle_address
  call void @llvm.coro.resume(ptr %handle)
  br label %lane_waits

lane_waits:
  %after = load i8, ptr %state_address
  %warp_states = or i8 %earlier_states, %after
  %next_rank = add i64 %rank, 1
  %more_lanes = icmp ult i64 %next_rank, %end
  br i1 %more_lanes, label %lane, label %warp_done

warp_done:
  %live_states = and i8 %warp_states, 23
  %warp_arrived = icmp eq i8 %live_states, 2
  br i1 %warp_arrived, label %release_warp, label %warp_blocked

release_warp:
  call void @rutile_release(ptr %states, i64 %first, i64 %end)
  br label %lane

warp_blocked:
  %all_states = or i8 %block_states, %live_states
  %more_warps = icmp ult i64 %end, %count
  br i1 %more_warps, label %warp, label %round_done

round_done:
  %block_arrived = icmp eq i8 %all_states, 4
  br i1 %block_arrived, label %release_block, label %round_mixed

round_mixed:
  %some_ready = trunc i8 %all_states to i1
  %goes_on = select i1 %yields, i1 false, i1 %some_ready
  br i1 %goes_on, label %warp, label %stopped

release_block:
  call void @rutile_release(ptr %states, i64 0, i64 %count)
  br label %warp

stopped:
  ret i8 %all_states
}

; Makes ready every thread in a range that is not done.
define internal void @rutile_release(ptr %states, i64 %first, i64 %end) {
entry:
  br label %each

each:
  %rank = phi i64 [%first, %entry], [%next_rank, %each]
  %address = getelementptr i8, ptr %states, i64 %rank
  %state = load i8, ptr %address
  %is_done = icmp eq i8 %state, 8
  %released = select i1 %is_done, i8 8, i8 1
  store i8 %released, ptr %address
  %next_rank = add i64 %rank, 1
  %more = icmp ult i64 %next_rank, %end
  br i1 %more, label %each, label %done

done:
  ret void
}

; The 16-bit floats are converted here because LLVM's own way calls compiler-rt, which a Python process may not have.

define internal float @rutile_widen_f16(i16 %half) {
  %bits = zext i16 %half to i32
  %sign_bit = and i32 %bits, 32768
  %sign = shl i32 %sign_bit, 16
  %magnitude = and i32 %bits, 32767
  %aligned = shl i32 %magnitude, 13
  %unscaled = bitcast i32 %aligned to float
  %scaled = fmul float %unscaled, 0x46F0000000000000 ; 2**112 rebiases the exponent, subnormals too
  %finite = bitcast float %scaled to i32
  %not_finite = or i32 %aligned, 2139095040
  %is_finite = icmp ult i32 %magnitude, 31744
  %unsigned = select i1 %is_finite, i32 %finite, i32 %not_finite
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

; Adding a power of two whose last place is the f16's makes the hardware round, and leaves the significand in the low bits.
define internal i16 @rutile_narrow_f16(double %number) {
  %bits = bitcast double %number to i64
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, 32768
  %magnitude_bits = and i64 %bits, 9223372036854775807
  %capped_bits = call i64 @llvm.umin.i64(i64 %magnitude_bits, i64 4679240012837945344) ; 65536.0, which becomes infinity
  %capped = bitcast i64 %capped_bits to double
  %own_exponent = lshr i64 %capped_bits, 52
  %exponent = call i64 @llvm.umax.i64(i64 %own_exponent, i64 1009) ; that of the least normal f16
  %power_exponent = add i64 %exponent, 42
  %power_bits = shl i64 %power_exponent, 52
  %power = bitcast i64 %power_bits to double
  %sum = fadd double %capped, %power
  %sum_bits = bitcast double %sum to i64
  %significand = sub i64 %sum_bits, %power_bits
  %rebiased = sub i64 %exponent, 1009
  %exponent_field = shl i64 %rebiased, 10
  %rounded = add i64 %exponent_field, %significand
  %is_nan = fcmp uno double %number, 0.0
  %unsigned = select i1 %is_nan, i64 32256, i64 %rounded
  %signed = or i64 %unsigned, %sign
  %result = trunc i64 %signed to i16
  ret i16 %result
}

define internal float @rutile_widen_bf16(i16 %half) {
  %low = zext i16 %half to i32
  %bits = shl i32 %low, 16
  %result = bitcast i32 %bits to float
  ret float %result
}

define internal i16 @rutile_narrow_bf16(float %number) {
  %bits = bitcast float %number to i32
  %high = lshr i32 %bits, 16
  %is_odd = and i32 %high, 1
  %bias = add i32 %is_odd, 32767
  %biased = add i32 %bits, %bias
  %rounded = lshr i32 %biased, 16
  %quiet = or i32 %high, 64
  %is_nan = fcmp uno float %number, 0.0
  %chosen = select i1 %is_nan, i32 %quiet, i32 %rounded
  %result = trunc i32 %chosen to i16
  ret i16 %result
}

declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.umax.i64(i64, i64)
declare void @llvm.coro.resume(ptr)
