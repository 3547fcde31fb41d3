CREATE VIEW machines_view AS
SELECT id, pid, root_dir, CASE WHEN id = 0 THEN 'unknown' WHEN pid = -1 THEN 'host' ELSE 'guest' END AS host_or_guest
FROM machines;

CREATE VIEW dsos_view AS
SELECT d.id, d.machine_id, m.host_or_guest, d.short_name, d.long_name, d.build_id
FROM dsos d LEFT JOIN machines_view m ON m.id = d.machine_id;

CREATE VIEW symbols_view AS
SELECT s.id, s.name, d.short_name AS dso, s.dso_id, s.sym_start, s.sym_end,
    CASE s.binding WHEN 0 THEN 'local' WHEN 1 THEN 'global' ELSE 'weak' END AS binding
FROM symbols s LEFT JOIN dsos d ON d.id = s.dso_id;

CREATE VIEW threads_view AS
SELECT t.id, t.machine_id, m.host_or_guest, t.process_id, t.pid, t.tid
FROM threads t LEFT JOIN machines_view m ON m.id = t.machine_id;

CREATE VIEW comm_threads_view AS
SELECT link.comm_id, c.comm AS command, link.thread_id, t.pid, t.tid
FROM comm_threads link LEFT JOIN comms c ON c.id = link.comm_id LEFT JOIN threads t ON t.id = link.thread_id;

CREATE VIEW call_paths_view AS
SELECT own.id, to_hex(own.ip) AS ip, own.symbol_id, s.name AS symbol, s.dso_id, s.dso AS dso_short_name,
    own.parent_id, to_hex(up.ip) AS parent_ip, up.symbol_id AS parent_symbol_id, u.name AS parent_symbol,
    u.dso_id AS parent_dso_id, u.dso AS parent_dso_short_name
FROM call_paths own JOIN call_paths up ON up.id = own.parent_id
    LEFT JOIN symbols_view s ON s.id = own.symbol_id LEFT JOIN symbols_view u ON u.id = up.symbol_id;

CREATE VIEW calls_view AS
SELECT c.id, c.thread_id, t.pid, t.tid, n.comm AS command, c.call_path_id, to_hex(p.ip) AS ip, p.symbol_id,
    s.name AS symbol, c.call_time, c.return_time, c.return_time - c.call_time AS elapsed_time, c.branch_count,
    c.insn_count, c.cyc_count, coalesce(round(c.insn_count * 1.0 / nullif(c.cyc_count, 0), 2), 0.0) AS IPC,
    c.call_id, c.return_id,
    CASE c.flags WHEN 0 THEN '' WHEN 1 THEN 'no call' WHEN 2 THEN 'no return' WHEN 3 THEN 'no call/return'
        WHEN 6 THEN 'jump' ELSE CAST(c.flags AS text) END AS flags,
    c.parent_call_path_id, c.parent_id
FROM calls c JOIN call_paths p ON p.id = c.call_path_id LEFT JOIN symbols s ON s.id = p.symbol_id
    LEFT JOIN threads t ON t.id = c.thread_id LEFT JOIN comms n ON n.id = c.comm_id;

CREATE VIEW samples_view AS
SELECT s.id, s.time, s.cpu, t.pid, t.tid, c.comm AS command, e.name AS event,
    to_hex(s.ip) AS ip_hex, source.name AS symbol, s.sym_offset, source_dso.short_name AS dso_short_name,
    to_hex(s.to_ip) AS to_ip_hex, target.name AS to_symbol, s.to_sym_offset, target_dso.short_name AS to_dso_short_name,
    b.name AS branch_type_name, s.in_tx, s.insn_count, s.cyc_count,
    coalesce(round(s.insn_count * 1.0 / nullif(s.cyc_count, 0), 2), 0.0) AS IPC, s.flags
FROM samples s LEFT JOIN threads t ON t.id = s.thread_id LEFT JOIN comms c ON c.id = s.comm_id
    LEFT JOIN selected_events e ON e.id = s.evsel_id LEFT JOIN branch_types b ON b.id = s.branch_type
    LEFT JOIN symbols source ON source.id = s.symbol_id LEFT JOIN dsos source_dso ON source_dso.id = s.dso_id
    LEFT JOIN symbols target ON target.id = s.to_symbol_id LEFT JOIN dsos target_dso ON target_dso.id = s.to_dso_id;

CREATE VIEW ptwrite_view AS
SELECT id, time, cpu, to_hex(payload) AS payload_hex, CASE WHEN exact_ip THEN 'True' ELSE 'False' END AS exact_ip
FROM ptwrite JOIN samples USING (id);

CREATE VIEW cbr_view AS
SELECT id, time, cpu, cbr, mhz, percent FROM cbr JOIN samples USING (id);

CREATE VIEW mwait_view AS
SELECT id, time, cpu, to_hex(hints) AS hints_hex, to_hex(extensions) AS extensions_hex FROM mwait JOIN samples USING (id);

CREATE VIEW pwre_view AS
SELECT id, time, cpu, cstate, subcstate, CASE WHEN hw THEN 'True' ELSE 'False' END AS hw FROM pwre JOIN samples USING (id);

CREATE VIEW exstop_view AS
SELECT id, time, cpu, CASE WHEN exact_ip THEN 'True' ELSE 'False' END AS exact_ip FROM exstop JOIN samples USING (id);

CREATE VIEW pwrx_view AS
SELECT id, time, cpu, deepest_cstate, last_cstate,
    CASE wake_reason WHEN 1 THEN 'Interrupt' WHEN 2 THEN 'Timer Deadline' WHEN 4 THEN 'Monitored Address'
        WHEN 8 THEN 'HW' ELSE CAST(wake_reason AS text) END AS wake_reason
FROM pwrx JOIN samples USING (id);

CREATE VIEW power_events_view AS
SELECT s.id, s.time, s.cpu, e.name AS event, cbr.cbr, cbr.mhz, cbr.percent, m.hints_hex, m.extensions_hex,
    pwre.cstate, pwre.subcstate, pwre.hw, exstop.exact_ip, x.deepest_cstate, x.last_cstate, x.wake_reason
FROM samples s JOIN selected_events e ON e.id = s.evsel_id
    LEFT JOIN cbr ON cbr.id = s.id LEFT JOIN mwait_view m ON m.id = s.id LEFT JOIN pwre ON pwre.id = s.id
    LEFT JOIN exstop ON exstop.id = s.id LEFT JOIN pwrx_view x ON x.id = s.id
WHERE e.name IN ('cbr', 'mwait', 'pwre', 'exstop', 'pwrx');

CREATE VIEW context_switches_view AS
SELECT s.id, s.machine_id, s.time, s.cpu, leaving.pid AS pid_out, leaving.tid AS tid_out, leaving_name.comm AS comm_out,
    coming.pid AS pid_in, coming.tid AS tid_in, coming_name.comm AS comm_in,
    CASE s.flags WHEN 0 THEN 'in' WHEN 1 THEN 'out' WHEN 3 THEN 'out preempt' ELSE CAST(s.flags AS text) END AS flags
FROM context_switches s
    JOIN threads leaving ON leaving.id = s.thread_out_id JOIN comms leaving_name ON leaving_name.id = s.comm_out_id
    JOIN threads coming ON coming.id = s.thread_in_id JOIN comms coming_name ON coming_name.id = s.comm_in_id;
