; Finishes a repeated launch: it reads tensors, checks addresses, and calls the driver. CPython calls it as a built-in.
; It is the same for every kernel, and is steered by a table that `devices/launcher.py` lays out. Every function that it
; calls is in that table, so its machine code needs no linker. The first function is the entry.

%Table = type {
  ptr, ptr, ptr, ptr, ptr, ; 0 PyBytes_AsString, PyErr_Clear, PyBool_FromLong, PyEval_SaveThread, PyEval_RestoreThread
  ptr, ptr, ptr, ptr, ptr, ; 5 cuLaunchKernelEx, cuCtxPushCurrent, cuCtxPopCurrent, the context, the kernel
  %List,                   ; 10 the words of a frame
  i64, i64,                ; 11 where the caller's bytes go in the frame, and how many words they are
  %List,                   ; 13 where each of the kernel's arguments is in the frame
  %List,                   ; 14 a %Tensor for each further argument of the caller's
  %List                    ; 15 each %Condition
}
%List = type { i64, ptr }
%Tensor = type {
  ptr, ptr, ptr, ptr, ptr, ; 0 describe, is_conj, is_neg, storage_size, storage_offset
  i64, ptr, i64,           ; 5 where an object has its class, the class, and where it has its `at::Tensor`
  i64, i64, ptr, ptr,      ; 8 the device, the rank with the dtype, the shape and the strides, as in a %DLTensor
  i64, i64,                ; 12 the bytes of an element, and those that the tensor spans
  i64                      ; 14 where its address goes in the frame
}
%DLTensor = type { i64, i64, i64, ptr, ptr, i64 } ; data, device, rank with dtype, shape, strides, offset in bytes
%Condition = type { i64, i64, i64, i64, i64 } ; a, b, mask, least, width

; `self` is the table, as bytes. BYTES_HEADER, the offset of their contents, is filled in before compiling.
; `arguments` are the changing part of the frame as bytes, and then the tensors. It gives whether nothing was launched.
define ptr @launch(ptr %self, ptr %arguments, i64 %count) #0 {
entry:
  %table_address = getelementptr i8, ptr %self, i64 BYTES_HEADER
  %table = load %Table, ptr %table_address
  %frame_words = extractvalue %Table %table, 10, 0
  %image = extractvalue %Table %table, 10, 1
  %frame = alloca i64, i64 %frame_words, align 16
  call void @copy(ptr %frame, ptr %image, i64 %frame_words)
  %as_string = extractvalue %Table %table, 0
  %bytes = load ptr, ptr %arguments
  %changes = call ptr %as_string(ptr %bytes)
  %start = extractvalue %Table %table, 11
  %changed_words = extractvalue %Table %table, 12
  %changed = getelementptr i8, ptr %frame, i64 %start
  call void @copy(ptr %changed, ptr %changes, i64 %changed_words)
  %tensor_count = extractvalue %Table %table, 14, 0
  %tensors = extractvalue %Table %table, 14, 1
  br label %next_tensor

next_tensor:
  %read = phi i64 [0, %entry], [%position, %tensor]
  %all_read = icmp eq i64 %read, %tensor_count
  br i1 %all_read, label %conditions, label %tensor

tensor:
  %position = add i64 %read, 1
  %argument = getelementptr ptr, ptr %arguments, i64 %position
  %object = load ptr, ptr %argument
  %expected = getelementptr %Tensor, ptr %tensors, i64 %read
  %is_alike = call i1 @read_tensor(ptr %object, ptr %expected, ptr %frame)
  br i1 %is_alike, label %next_tensor, label %unlike

unlike:
  %clear_error = extractvalue %Table %table, 1
  call void %clear_error()
  br label %done

conditions:
  %condition_list = extractvalue %Table %table, 15
  %all_hold = call i1 @hold(%List %condition_list, ptr %frame)
  br i1 %all_hold, label %call, label %done

call:
  %failed = call i1 @call_driver(ptr %table_address, ptr %frame)
  br label %done

done:
  %missed = phi i1 [true, %unlike], [true, %conditions], [%failed, %call]
  %missed_word = zext i1 %missed to i64
  %to_bool = extractvalue %Table %table, 2
  %answer = call ptr %to_bool(i64 %missed_word)
  ret ptr %answer
}

; Whether the object is a tensor like the expected one. If so its address is now in the frame.
define internal i1 @read_tensor(ptr %object, ptr %expected_address, ptr %frame) #0 {
entry:
  %described = alloca %DLTensor
  %size_address = alloca i64
  %offset_address = alloca i64
  %expected = load %Tensor, ptr %expected_address
  %class_offset = extractvalue %Tensor %expected, 5
  %class = call i64 @word(ptr %object, i64 %class_offset)
  %expected_class = extractvalue %Tensor %expected, 6
  %expected_class_word = ptrtoint ptr %expected_class to i64
  %has_class = icmp eq i64 %class, %expected_class_word
  br i1 %has_class, label %describe, label %unlike

describe:
  %describer = extractvalue %Tensor %expected, 0
  %status = call i32 %describer(ptr %object, ptr %described)
  %is_described = icmp eq i32 %status, 0
  br i1 %is_described, label %kind, label %unlike

kind:
  %found = load %DLTensor, ptr %described
  %device = extractvalue %DLTensor %found, 1
  %expected_device = extractvalue %Tensor %expected, 8
  %has_device = icmp eq i64 %device, %expected_device
  %type = extractvalue %DLTensor %found, 2
  %expected_type = extractvalue %Tensor %expected, 9
  %has_type = icmp eq i64 %type, %expected_type
  %has_kind = and i1 %has_device, %has_type
  br i1 %has_kind, label %form, label %unlike

form:
  %rank = and i64 %type, 4294967295
  %shape = extractvalue %DLTensor %found, 3
  %expected_shape = extractvalue %Tensor %expected, 10
  %has_shape = call i1 @equal(ptr %shape, ptr %expected_shape, i64 %rank)
  %strides = extractvalue %DLTensor %found, 4
  %expected_strides = extractvalue %Tensor %expected, 11
  %has_strides = call i1 @equal(ptr %strides, ptr %expected_strides, i64 %rank)
  %has_form = and i1 %has_shape, %has_strides
  br i1 %has_form, label %values, label %unlike

values:
  %handle_offset = extractvalue %Tensor %expected, 7
  %handle = getelementptr i8, ptr %object, i64 %handle_offset
  %ask_conj = extractvalue %Tensor %expected, 1
  %is_conj = call zeroext i1 %ask_conj(ptr %handle)
  %ask_neg = extractvalue %Tensor %expected, 2
  %is_neg = call zeroext i1 %ask_neg(ptr %handle)
  %is_lazy = or i1 %is_conj, %is_neg
  %ask_size = extractvalue %Tensor %expected, 3
  %size_status = call i32 %ask_size(ptr %handle, ptr %size_address)
  %ask_offset = extractvalue %Tensor %expected, 4
  %offset_status = call i32 %ask_offset(ptr %handle, ptr %offset_address)
  %statuses = or i32 %size_status, %offset_status
  %is_unknown = icmp ne i32 %statuses, 0
  %is_unfit = or i1 %is_lazy, %is_unknown
  br i1 %is_unfit, label %unlike, label %storage

storage:
  %size = load i64, ptr %size_address
  %offset = load i64, ptr %offset_address
  %item_size = extractvalue %Tensor %expected, 12
  %span = extractvalue %Tensor %expected, 13
  %first_byte = mul i64 %offset, %item_size
  %end = add i64 %first_byte, %span
  %has_room = icmp ule i64 %end, %size
  %data = extractvalue %DLTensor %found, 0
  %byte_offset = extractvalue %DLTensor %found, 5
  %address = add i64 %data, %byte_offset
  %has_memory = icmp ne i64 %address, %first_byte
  %is_stored = and i1 %has_room, %has_memory
  %place = extractvalue %Tensor %expected, 14
  %slot = getelementptr i8, ptr %frame, i64 %place
  store i64 %address, ptr %slot
  ret i1 %is_stored

unlike:
  ret i1 false
}

; Whether, for the words at each condition's `a` and `b`, `((a - b) & mask) - least` is at most `width`, unsigned.
define internal i1 @hold(%List %conditions, ptr %frame) #0 {
entry:
  %count = extractvalue %List %conditions, 0
  %first = extractvalue %List %conditions, 1
  br label %next

next:
  %at = phi i64 [0, %entry], [%after, %test]
  %is_done = icmp eq i64 %at, %count
  br i1 %is_done, label %done, label %test

test:
  %after = add i64 %at, 1
  %condition_address = getelementptr %Condition, ptr %first, i64 %at
  %condition = load %Condition, ptr %condition_address
  %a_place = extractvalue %Condition %condition, 0
  %b_place = extractvalue %Condition %condition, 1
  %mask = extractvalue %Condition %condition, 2
  %least = extractvalue %Condition %condition, 3
  %width = extractvalue %Condition %condition, 4
  %a = call i64 @word(ptr %frame, i64 %a_place)
  %b = call i64 @word(ptr %frame, i64 %b_place)
  %distance = sub i64 %a, %b
  %masked = and i64 %distance, %mask
  %excess = sub i64 %masked, %least
  %holds = icmp ule i64 %excess, %width
  br i1 %holds, label %next, label %done

done:
  ret i1 %is_done
}

; Gives whether it failed. It lets go of the GIL, as a full queue blocks the call. On a default stream the driver refuses
; a kernel of another context, so the context is switched only after a refusal.
define internal i1 @call_driver(ptr %table_address, ptr %frame) #0 {
entry:
  %popped = alloca ptr
  %table = load %Table, ptr %table_address
  %count = extractvalue %Table %table, 13, 0
  %places = extractvalue %Table %table, 13, 1
  %pointers = alloca ptr, i64 %count
  br label %point

point:
  %at = phi i64 [0, %entry], [%after, %point]
  %place_address = getelementptr i64, ptr %places, i64 %at
  %place = load i64, ptr %place_address
  %argument = getelementptr i8, ptr %frame, i64 %place
  %pointer = getelementptr ptr, ptr %pointers, i64 %at
  store ptr %argument, ptr %pointer
  %after = add i64 %at, 1
  %has_more = icmp ult i64 %after, %count
  br i1 %has_more, label %point, label %call

call:
  %release = extractvalue %Table %table, 3
  %launch = extractvalue %Table %table, 5
  %kernel = extractvalue %Table %table, 9
  %thread = call ptr %release()
  %first_status = call i32 %launch(ptr %frame, ptr %kernel, ptr %pointers, ptr null)
  %is_refused = icmp ne i32 %first_status, 0
  br i1 %is_refused, label %switch, label %done

switch:
  %push = extractvalue %Table %table, 6
  %context = extractvalue %Table %table, 8
  %push_status = call i32 %push(ptr %context)
  %is_pushed = icmp eq i32 %push_status, 0
  br i1 %is_pushed, label %again, label %done

again:
  %second_status = call i32 %launch(ptr %frame, ptr %kernel, ptr %pointers, ptr null)
  %pop = extractvalue %Table %table, 7
  %pop_status = call i32 %pop(ptr %popped)
  br label %done

done:
  %status = phi i32 [0, %call], [%push_status, %switch], [%second_status, %again]
  %acquire = extractvalue %Table %table, 4
  call void %acquire(ptr %thread)
  %failed = icmp ne i32 %status, 0
  ret i1 %failed
}

define internal i64 @word(ptr %base, i64 %offset) alwaysinline #0 {
  %address = getelementptr i8, ptr %base, i64 %offset
  %word = load i64, ptr %address
  ret i64 %word
}

; There is at least one word.
define internal void @copy(ptr %to, ptr %from, i64 %words) #0 {
entry:
  br label %next

next:
  %at = phi i64 [0, %entry], [%after, %next]
  %source = getelementptr i64, ptr %from, i64 %at
  %word = load i64, ptr %source, align 1
  %destination = getelementptr i64, ptr %to, i64 %at
  store i64 %word, ptr %destination
  %after = add i64 %at, 1
  %has_more = icmp ult i64 %after, %words
  br i1 %has_more, label %next, label %done

done:
  ret void
}

define internal i1 @equal(ptr %a, ptr %b, i64 %words) #0 {
entry:
  br label %next

next:
  %at = phi i64 [0, %entry], [%after, %compare]
  %is_done = icmp eq i64 %at, %words
  br i1 %is_done, label %done, label %compare

compare:
  %after = add i64 %at, 1
  %offset = mul i64 %at, 8
  %a_word = call i64 @word(ptr %a, i64 %offset)
  %b_word = call i64 @word(ptr %b, i64 %offset)
  %is_same = icmp eq i64 %a_word, %b_word
  br i1 %is_same, label %next, label %done

done:
  ret i1 %is_done
}

attributes #0 = { nounwind "no-builtins" }
