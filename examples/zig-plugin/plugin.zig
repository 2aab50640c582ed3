//! A Tenon plugin that finds and checks the links in a text.

const std = @import("std");
const tenon = @import("tenon.zig");

comptime {
    tenon.exportPlugin(.{
        .name = "links",
        .version = "1.0.0",
        .description = "Finds and checks links.",
        .needs =
        \\{"http": ["https://example.com"], "state": {"read": ["input"]}}
        ,
        .tools = &.{
            .{
                .name = "find",
                .description = "Lists the links in a text.",
                .input_schema =
                \\{"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
                ,
                .idempotent = true,
                .run = tenon.tool(find),
            },
            .{
                .name = "visit",
                .description = "Gives the status and the size of a page.",
                .input_schema =
                \\{"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}
                ,
                .idempotent = true,
                .run = tenon.tool(visit),
            },
        },
        .nodes = &.{.{
            .name = "check",
            .description = "Lists the broken links in the run's input.",
            .config_schema =
            \\{"type": "object", "properties": {"output_key": {"type": "string", "default": "broken"}}}
            ,
            .handles = &.{ "ok", "broken" },
            .idempotent = true,
            .run = tenon.node(check),
        }},
    });
}

fn find(input: struct { text: []const u8 }) ![]const []const u8 {
    return linksIn(input.text);
}

fn visit(input: struct { url: []const u8 }) !struct { status: u16, bytes: usize } {
    const response = try get(input.url).finish();
    return .{ .status = response.status, .bytes = response.body.len };
}

fn check(data: struct { output_key: []const u8 }) !enum { ok, broken } {
    const links = try linksIn(try tenon.getState([]const u8, "input") orelse "");
    // All requests start before any is awaited, so they overlap.
    const requests = try tenon.allocator.alloc(tenon.Request, links.len);
    for (requests, links) |*request, link| request.* = get(link);
    var broken: std.ArrayList([]const u8) = .empty;
    for (requests, links) |request, link| {
        if ((try request.finish()).status >= 400) try broken.append(tenon.allocator, link);
    }
    try tenon.setState(data.output_key, broken.items);
    return if (broken.items.len == 0) .ok else .broken;
}

fn get(url: []const u8) tenon.Request {
    return .start("GET", url, &.{.{ .name = .of("accept"), .value = .of("text/html") }}, "");
}

fn linksIn(text: []const u8) ![]const []const u8 {
    var links: std.ArrayList([]const u8) = .empty;
    var words = std.mem.tokenizeAny(u8, text, &std.ascii.whitespace);
    while (words.next()) |word| {
        if (std.mem.startsWith(u8, word, "http://") or std.mem.startsWith(u8, word, "https://")) {
            try links.append(tenon.allocator, word);
        }
    }
    return links.items;
}
