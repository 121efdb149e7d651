//! The time that the user's own function takes, from a shared library.

use latfloor::clock::align_code;
use latfloor::harness::probe::Given;
use latfloor::harness::{parse, watchdog};
use latfloor::prelude::*;
use latfloor::statistics::order::median;
use latfloor::system::children::Descendants;
use latfloor::system::{process, signals};
use std::ffi::{CStr, CString, c_int, c_void};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

const USUAL_BATCH: u64 = 1000;
/// The watchdog is fed only this often, which must not come out of a call's time.
const BETWEEN_FEEDS: Duration = Duration::from_millis(300);

type Function = unsafe extern "C" fn() -> c_int;

struct Functions {
    timed: Function,
    setup: Option<Function>,
    prepare: Option<Function>,
    teardown: Option<Function>,
}

fn load(library: &str, name: &str) -> std::result::Result<Functions, String> {
    if cfg!(target_feature = "crt-static") {
        return Err("this lat-call is linked statically, so it can't load a library".into());
    }
    // The loader looks for a bare name only in the system's folders.
    let is_here = !library.contains('/') && Path::new(library).is_file();
    let path =
        CString::new(format!("{}{library}", if is_here { "./" } else { "" })).unwrap_or_default();

    // SAFETY: the user asked for this library's code to be run.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    if handle.is_null() {
        // SAFETY: after a failure, `dlerror` returns a C string.
        let why = unsafe { CStr::from_ptr(libc::dlerror()) };
        return Err(format!("can't load the library: {}", why.to_string_lossy()));
    }

    let find = |suffix: &str| {
        let symbol = CString::new(format!("{name}{suffix}")).unwrap_or_default();
        // SAFETY: the handle is open. The user vouches for the function's type, and null becomes `None`.
        unsafe {
            std::mem::transmute::<*mut c_void, Option<Function>>(libc::dlsym(
                handle,
                symbol.as_ptr(),
            ))
        }
    };
    Ok(Functions {
        timed: find("").ok_or_else(|| {
            format!("{library} has no function '{name}'; it must not be static, and in C++ or Rust it must be extern \"C\" and unmangled")
        })?,
        setup: find("_setup"),
        prepare: find("_prepare"),
        teardown: find("_teardown"),
    })
}

fn explain_silence(status: ExitStatus) -> Stop {
    Stop::Failed(match status.signal() {
        Some(libc::SIGALRM) => {
            "your code hung, and was killed; raise --timeout if it needs longer".into()
        }
        Some(signal) => format!("your code crashed, with {}", signals::name(signal)),
        None => format!(
            "your code {} instead of returning",
            process::describe_end(status)
        ),
    })
}

/// The user's code may print, which would spoil our output, or hang where no error can be returned.
fn make_room_for_users_code(timeout: Duration) {
    if let Ok(null) = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
    {
        let _ = rustix::stdio::dup2_stdin(&null);
        let _ = rustix::stdio::dup2_stdout(&null);
        let _ = rustix::stdio::dup2_stderr(&null);
    }
    let no_core_file = rustix::process::Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = rustix::process::setrlimit(rustix::process::Resource::Core, no_core_file);
    signals::restore_default(libc::SIGALRM);
    watchdog::allow(timeout + BETWEEN_FEEDS);
}

/// Loads the library in a process of its own, since loading runs some of its code.
fn check(library: &str, name: &str, timeout: Duration) -> std::result::Result<(), String> {
    let failed = |error| format!("can't start a process to load {library}: {error}");
    let (reader, mut writer) = std::io::pipe().map_err(failed)?;
    let descendants = Descendants::from_now_on();
    let child = process::fork(move || {
        make_room_for_users_code(timeout);
        let why = load(library, name).err().unwrap_or_default();
        i32::from(writer.write_all(why.as_bytes()).is_err())
    });
    let status = child.and_then(process::reap).map_err(failed)?;
    drop(descendants);

    match std::io::read_to_string(reader).map_err(failed)? {
        why if !why.is_empty() => Err(why),
        _ if status.success() => Ok(()),
        _ => Err(format!(
            "while {library} was being loaded, {}",
            explain_silence(status).reason()
        )),
    }
}

#[inline(always)]
fn call(function: Function) -> c_int {
    // SAFETY: the user vouches for it, and it runs in a process of its own.
    unsafe { function() }
}

fn succeeded(returned: c_int, role: &str) -> Result {
    match returned {
        0 => Ok(()),
        _ => Err(Stop::Failed(format!(
            "your {role} returned {returned}, where 0 would mean that its work was done"
        ))),
    }
}

fn call_untimed(function: Option<Function>, role: &str) -> Result {
    function.map_or(Ok(()), |function| succeeded(call(function), role))
}

/// Whether reading the clock would be much of a single call's time.
fn is_short(bench: &Bench, function: Function) -> Result<bool> {
    let survey = bench.clock();
    let clock = survey.to_record(survey.rough_hz);
    let short_ns = (4.0 * clock.floor_ns).max(8.0 * clock.step_ns);

    // The first call may load or initialise something.
    call_untimed(Some(function), "function")?;
    watchdog::feed();

    let began = std::time::Instant::now();
    let mut times = Vec::new();
    while times.is_empty() || began.elapsed() < Duration::from_millis(1) {
        let (ticks, returned) = timed(|| call(function));
        succeeded(returned, "function")?;
        times.push(ticks as f64 * 1e9 / survey.rough_hz);
    }
    watchdog::feed();
    Ok(median(times) < Some(short_ns))
}

fn sample(bench: &mut Bench, functions: &Functions) -> Result {
    let function = functions.timed;
    let batch = match (bench.option::<u64>("batch").ok(), functions.prepare) {
        (Some(2..), Some(_)) => {
            return Err(Stop::Failed(
                "a function with a _prepare can't be timed in batches".into(),
            ));
        }
        (Some(batch), _) => batch,
        (None, None) if is_short(bench, function)? => USUAL_BATCH,
        (None, _) => 1,
    };

    if batch == 1 {
        return bench.sample(|| {
            call_untimed(functions.prepare, "_prepare function")?;
            let (ticks, returned) = timed(
                #[inline(always)]
                || call(function),
            );
            succeeded(returned, "function").map(|()| ticks)
        });
    }
    bench.batch(batch).time(
        #[inline(always)]
        || {
            let mut left = batch;
            align_code();
            loop {
                let returned = call(function);
                left -= 1;
                if left == 0 || returned != 0 {
                    return returned;
                }
            }
        },
        |returned| succeeded(returned, "function"),
    )
}

fn case(
    Given {
        text,
        options,
        must_check,
    }: Given,
) -> std::result::Result<CaseSpec, String> {
    let timeout = options
        .get_one::<Duration>("timeout")
        .copied()
        .unwrap_or_default();
    let (library, name) = text
        .rsplit_once(':')
        .filter(|(library, name)| !library.is_empty() && !name.is_empty())
        .ok_or_else(|| {
            format!("write '{text}' as LIBRARY:FUNCTION, such as ./mine.so:make_folder")
        })?;
    if must_check {
        check(library, name, timeout)?;
    }

    let [library, function] = [library, name].map(String::from);
    let measure = move |bench: &mut Bench| {
        make_room_for_users_code(timeout);
        let _descendants = Descendants::from_now_on();
        // The loader's own words hold a path, which a record must not.
        let functions = load(&library, &function)
            .map_err(|_| Stop::Failed("its library can no longer be loaded".into()))?;
        call_untimed(functions.setup, "_setup function")?;
        watchdog::feed();
        let sampled = sample(bench, &functions);
        watchdog::feed();
        sampled.and(call_untimed(functions.teardown, "_teardown function"))
    };

    Ok(CaseSpec::users_own(
        [name, "call", "one call of your function"],
        timeout,
        measure,
    )
    .explains_silence(explain_silence)
    .varies_with(Unseen::UsersCode)
    .weight(3))
}

fn main() -> ExitCode {
    Probe::new("call", "Your own code", "Your own function")
        .given_cases(
            ["call", "LIBRARY:FUNCTION"],
            "A function to time: int FUNCTION(void), which returns 0",
            case,
        )
        .option(
            ["batch", "N"],
            None,
            "How many calls to time at once [default: 1, or 1000 for a very short function]",
            |text: &str| parse::count(text, &(1..=1_000_000)),
        )
        .option(
            ["timeout", "TIME"],
            Some("5s"),
            "The longest that one call may take",
            parse::measuring_time,
        )
        .main()
}
