//! Binds the parts of wit/plugin.wit that the plugin uses. Copy this file unchanged into your own plugin.

const std = @import("std");

/// Every call gets a fresh instance, so nothing needs to be freed.
pub const allocator = std.heap.wasm_allocator;

/// All that a plugin offers. `needs` and the schemas are JSON text.
pub const Plugin = struct {
    name: []const u8,
    version: []const u8,
    description: []const u8,
    needs: []const u8 = "{}",
    tools: []const Tool = &.{},
    nodes: []const Node = &.{},
};

pub const Tool = struct {
    name: []const u8,
    description: []const u8,
    input_schema: []const u8,
    idempotent: bool = false,
    run: Handler,
};

pub const Node = struct {
    name: []const u8,
    description: []const u8,
    config_schema: []const u8,
    handles: []const []const u8 = &.{},
    idempotent: bool = false,
    run: Handler,
};

const Handler = *const fn (json: []const u8) anyerror![]const u8;

/// Makes a tool of a function from a struct to any value that `std.json` can write.
pub fn tool(comptime run: anytype) Handler {
    return struct {
        fn handle(json: []const u8) anyerror![]const u8 {
            return std.json.Stringify.valueAlloc(allocator, try run(try argumentOf(run, json)), .{});
        }
    }.handle;
}

/// Makes a node of a function from a struct to the enum value that names a handle.
pub fn node(comptime run: anytype) Handler {
    return struct {
        fn handle(json: []const u8) anyerror![]const u8 {
            return @tagName(try run(try argumentOf(run, json)));
        }
    }.handle;
}

/// Returns the error that fails the call with this kind and message.
pub fn fail(kind: []const u8, message: []const u8) error{Tenon} {
    failure = .{ .kind = .of(kind), .message = .of(message) };
    return error.Tenon;
}

/// The state at `path`, if there is any.
pub fn getState(comptime T: type, path: []const u8) !?T {
    var result: Result(Option) = undefined;
    state.get(path.ptr, path.len, &result);
    const found = try result.unwrap();
    return if (found.is_some) try parse(T, found.value.slice()) else null;
}

pub fn setState(path: []const u8, value: anytype) !void {
    const json = try std.json.Stringify.valueAlloc(allocator, value, .{});
    var result: Result(u8) = undefined;
    state.set(path.ptr, path.len, json.ptr, json.len, &result);
    _ = try result.unwrap();
}

pub const Header = extern struct { name: String, value: String };
pub const Response = extern struct { status: u16, url: String, headers: List(Header), body: String };

/// An HTTP request in progress. Requests overlap until each is finished.
pub const Request = struct {
    task: u32,

    pub fn start(method: []const u8, url: []const u8, headers: []const Header, body: []const u8) Request {
        return .{ .task = http.start(method.ptr, method.len, url.ptr, url.len, headers.ptr, headers.len, body.ptr, body.len) };
    }

    pub fn finish(request: Request) !Response {
        var result: Result(Response) = undefined;
        http.finish(request.task, &result);
        return result.unwrap();
    }
};

/// Exports the plugin's functions. Call this once, in a `comptime` block.
pub fn exportPlugin(comptime plugin: Plugin) void {
    const guest = struct {
        fn describe() callconv(.c) *const Manifest {
            return comptime &manifestOf(plugin);
        }
        fn callTool(name: [*]const u8, name_len: usize, input: [*]const u8, input_len: usize) callconv(.c) *Result(String) {
            return dispatch(plugin.tools, name[0..name_len], input[0..input_len]);
        }
        fn runNode(name: [*]const u8, name_len: usize, data: [*]const u8, data_len: usize) callconv(.c) *Result(String) {
            return dispatch(plugin.nodes, name[0..name_len], data[0..data_len]);
        }
    };
    @export(&guest.describe, .{ .name = "tenon:plugin/guest@0.1.0#describe" });
    @export(&guest.callTool, .{ .name = "tenon:plugin/guest@0.1.0#call-tool" });
    @export(&guest.runNode, .{ .name = "tenon:plugin/guest@0.1.0#run-node" });
}

const state = struct {
    extern "tenon:plugin/state@0.1.0" fn get([*]const u8, usize, *Result(Option)) void;
    extern "tenon:plugin/state@0.1.0" fn set([*]const u8, usize, [*]const u8, usize, *Result(u8)) void;
};

const http = struct {
    extern "tenon:plugin/http@0.1.0" fn start([*]const u8, usize, [*]const u8, usize, [*]const Header, usize, [*]const u8, usize) u32;
    extern "tenon:plugin/http@0.1.0" fn finish(u32, *Result(Response)) void;
};

export fn cabi_realloc(old: ?[*]const u8, old_size: usize, _: usize, size: usize) [*]u8 {
    const block = allocator.alignedAlloc(u8, .@"8", @max(size, 1)) catch @trap();
    if (old) |bytes| @memcpy(block.ptr, bytes[0..@min(old_size, size)]);
    return block.ptr;
}

/// The details of the last `error.Tenon`, since a Zig error carries none.
var failure: Failure = undefined;
var outcome: Result(String) = undefined;

fn dispatch(members: anytype, name: []const u8, json: []const u8) *Result(String) {
    const returned = for (members) |member| {
        if (std.mem.eql(u8, member.name, name)) break member.run(json);
    } else fail("invalid_input", "there is no such tool or node");
    if (returned) |text| {
        outcome = .{ .is_error = false, .payload = .{ .ok = .of(text) } };
    } else |err| {
        if (err != error.Tenon) failure = .{ .kind = .of("guest_error"), .message = .of(@errorName(err)) };
        outcome = .{ .is_error = true, .payload = .{ .err = failure } };
    }
    return &outcome;
}

fn parse(comptime T: type, json: []const u8) !T {
    return std.json.parseFromSliceLeaky(T, allocator, json, .{ .ignore_unknown_fields = true });
}

fn argumentOf(comptime run: anytype, json: []const u8) !@typeInfo(@TypeOf(run)).@"fn".params[0].type.? {
    return parse(@typeInfo(@TypeOf(run)).@"fn".params[0].type.?, json) catch |err| fail("invalid_input", @errorName(err));
}

fn manifestOf(comptime plugin: Plugin) Manifest {
    var tools: []const ToolRecord = &.{};
    for (plugin.tools) |it| tools = tools ++ [_]ToolRecord{.{
        .name = .of(it.name),
        .description = .of(it.description),
        .input_schema = .of(it.input_schema),
        .idempotent = it.idempotent,
    }};
    var nodes: []const NodeRecord = &.{};
    for (plugin.nodes) |it| {
        var handles: []const String = &.{};
        for (it.handles) |handle| handles = handles ++ [_]String{.of(handle)};
        nodes = nodes ++ [_]NodeRecord{.{
            .name = .of(it.name),
            .description = .of(it.description),
            .label = .of(it.name),
            .handles = .of(handles),
            .config_schema = .of(it.config_schema),
            .idempotent = it.idempotent,
        }};
    }
    return .{
        .name = .of(plugin.name),
        .version = .of(plugin.version),
        .description = .of(plugin.description),
        .tools = .of(tools),
        .nodes = .of(nodes),
        .needs = .of(plugin.needs),
    };
}

// The types below have the canonical ABI's layouts.

pub fn List(comptime T: type) type {
    return extern struct {
        ptr: [*]const T,
        len: usize,

        pub fn of(items: []const T) @This() {
            return .{ .ptr = items.ptr, .len = items.len };
        }

        pub fn slice(list: @This()) []const T {
            return list.ptr[0..list.len];
        }
    };
}

fn Result(comptime T: type) type {
    return extern struct {
        is_error: bool,
        payload: extern union { ok: T, err: Failure },

        fn unwrap(result: @This()) error{Tenon}!T {
            if (!result.is_error) return result.payload.ok;
            return fail(result.payload.err.kind.slice(), result.payload.err.message.slice());
        }
    };
}

pub const String = List(u8);
const Option = extern struct { is_some: bool = false, value: String = .of("") };
const Failure = extern struct { kind: String, message: String };

const Manifest = extern struct {
    name: String,
    version: String,
    description: String,
    tools: List(ToolRecord),
    nodes: List(NodeRecord),
    needs: String,
    extra: String = .of("{}"),
};

const ToolRecord = extern struct {
    name: String,
    description: String,
    input_schema: String,
    idempotent: bool,
    extra: String = .of("{}"),
};

const NodeRecord = extern struct {
    name: String,
    description: String,
    label: String,
    icon: String = .of("puzzle"),
    category: String = .of("custom"),
    handles: List(String),
    config_schema: String,
    toolable: bool = false,
    tool_exposure: Option = .{},
    idempotent: bool,
    extra: String = .of("{}"),
};
