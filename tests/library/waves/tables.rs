//! Tables as NumPy and spreadsheets save them.

use crate::common::{Run, Sandbox, devices};

#[test]
fn receivers_are_read_by_the_names_of_their_columns() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "wave.toml",
        "physics = 'wave'\ngrid = { points = [30, 20], spacing = 1 }\ntime = { dt = 0.3, steps = 1 }",
    );
    let tables: [(&str, &[f64]); 4] = [
        ("# y x\n2 15\n3 18\n", &[15.0, 2.0, 18.0, 3.0]),
        ("name,x,y\n#1,1,2\n#2,3,4\nEast,5,6\n", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
        ("name\tx\ty\nNorth Well\t1.5\t2.25\nS\t10.5\t12.75\n", &[1.5, 2.25, 10.5, 12.75]),
        ("name,x,y\n\"North, Well\",1.5,2.25\nS,10.5,12.75\n", &[1.5, 2.25, 10.5, 12.75]),
    ];
    for (table, expected) in tables {
        sandbox.write("table.txt", table);
        let options = format!("--output out --overwrite --set wave.receivers.file=table.txt --devices {}", devices(1));
        sandbox.solver(&format!("wave.toml {options}")).succeeds();
        let bytes = std::fs::read(sandbox.path("out/trace_positions.npy")).unwrap();
        assert_eq!(npyz::NpyFile::new(&bytes[..]).unwrap().into_vec::<f64>().unwrap(), expected, "{table}");
    }
}

#[test]
fn an_inflow_profile_is_read_by_the_names_in_a_commented_header() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "flow.toml",
        "physics = 'flow'\ngrid = { points = [12, 13], size = 1 }\ntime = { cfl = 0.3, steps = 1 }
         boundary = { x = [{ kind = 'inflow', profile = true }, 'outflow'], y = ['wall', 'outflow'] }
         flow = { mach = 2, reynolds = 100, profile.file = 'profile.txt' }",
    );
    let read = |header: &str| {
        sandbox.write("profile.txt", &format!("{header}\n0 2 0 0 0.5\n0.5 1.6 0.8 0 0.625\n1 1.25 1 0 0.8\n"));
        slabwise::Case::read(sandbox.path("flow.toml"))
    };
    let flow = crate::support::start(&read("# y T u v rho").unwrap());
    let at_middle = |field| flow.read_field(field, 0..1, 6..7, ..).unwrap()[[0, 0, 0]];
    assert!((at_middle("rho") - 0.625).abs() < 1e-12 && (at_middle("u") - 0.8).abs() < 1e-12);
    crate::support::assert_refused(read("# y rho u v p"), &["profile.txt: line 1", "no column `t`"]);
}
