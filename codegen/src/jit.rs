//! Everything that calls LLVM: assembly to object code for this CPU, loaded until its [`Kernel`] drops.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::ir_reader::LLVMParseIRInContext;
use llvm_sys::orc2::lljit::*;
use llvm_sys::orc2::*;
use llvm_sys::prelude::LLVMMemoryBufferRef;
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;

use crate::Loop;
use crate::ir::Module;

/// The loops are already in canonical form, so the full pipeline would only take longer.
const PASSES: &CStr = c"function(instcombine<no-verify-fixpoint>,early-cse,loop-mssa(licm),loop-vectorize,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg,loop-data-prefetch)";
/// A vector loop over several columns outruns the hardware's prefetcher; a scalar one, with its short stride, does not.
const OPTIONS: [&CStr; 4] = [c"oribi", c"-prefetch-distance=2000", c"-cache-line-size=64", c"-min-prefetch-stride=8"];

type Entry = unsafe extern "C" fn(usize, *const *const u8, *const i64, *const *mut u8);

/// The machine code of one [`Loop`].
pub struct Kernel {
    entry: Entry,
    /// How many inputs, arguments and outputs the code reads.
    arity: [usize; 3],
    _code: Code,
}

struct Jit(LLVMOrcLLJITRef);

/// Keeps one object file loaded.
struct Code(LLVMOrcResourceTrackerRef);

// SAFETY: ORC guards its session and resource trackers with its own lock.
unsafe impl Send for Jit {}
// SAFETY: as for `Send`.
unsafe impl Sync for Jit {}
// SAFETY: as for `Jit`.
unsafe impl Send for Code {}
// SAFETY: a shared `Code` offers no operation.
unsafe impl Sync for Code {}

impl Kernel {
    pub fn compile(shape: &Loop) -> Result<Kernel, String> {
        static COMPILED: AtomicU64 = AtomicU64::new(0);
        let jit = Jit::get()?;
        let name = format!("kernel{}", COMPILED.fetch_add(1, Ordering::Relaxed));
        let object = object_code(&Module { name: &name, shape }.to_string())?;
        let symbol = CString::new(name).map_err(|error| error.to_string())?;
        // SAFETY: the JIT lives for ever and takes over `object`. The symbol is the function that
        // `Module` defines, whose signature is `Entry`, and it stays loaded while `code` lives.
        unsafe {
            let code = Code(LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit.0)));
            check(LLVMOrcLLJITAddObjectFileWithRT(jit.0, code.0, object))?;
            let mut address = 0;
            check(LLVMOrcLLJITLookup(jit.0, &mut address, symbol.as_ptr()))?;
            let entry = std::mem::transmute::<usize, Entry>(address as usize);
            Ok(Kernel { entry, arity: [shape.inputs, shape.arguments, shape.outputs.len()], _code: code })
        }
    }

    /// Runs the loop over `rows` rows.
    ///
    /// # Safety
    ///
    /// Each input and output must point to aligned elements of the width at which the loop uses it,
    /// at every position that the loop computes. No output may overlap another buffer.
    pub unsafe fn run(&self, rows: usize, inputs: &[*const u8], arguments: &[i64], outputs: &[*mut u8]) {
        let [input_count, argument_count, output_count] = self.arity;
        assert!(inputs.len() >= input_count && arguments.len() >= argument_count && outputs.len() == output_count);
        if rows > 0 {
            // SAFETY: the lists are long enough, and the caller answers for what they point to.
            unsafe { (self.entry)(rows, inputs.as_ptr(), arguments.as_ptr(), outputs.as_ptr()) }
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: the tracker is ours, and the only pointer into its code dies with the `Kernel`.
        unsafe {
            if let Err(error) = check(LLVMOrcResourceTrackerRemove(self.0)) {
                tracing::warn!(error, "could not free compiled code");
            }
            LLVMOrcReleaseResourceTracker(self.0);
        }
    }
}

impl Jit {
    fn get() -> Result<&'static Jit, String> {
        static JIT: OnceLock<Result<Jit, String>> = OnceLock::new();
        // SAFETY: LLVM is initialised once, before any other use. A null builder asks for defaults.
        let start = || unsafe {
            if LLVM_InitializeNativeTarget() != 0 || LLVM_InitializeNativeAsmPrinter() != 0 {
                return Err("LLVM has no back end for this CPU".to_owned());
            }
            let options = OPTIONS.map(CStr::as_ptr);
            LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr());
            let mut jit = null_mut();
            check(LLVMOrcCreateLLJIT(&mut jit, null_mut()))?;
            Ok(Jit(jit))
        };
        JIT.get_or_init(start).as_ref().map_err(String::clone)
    }
}

/// An LLVM object and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each `Owned` is made from a fresh object and that object's own destructor.
        unsafe { (self.1)(self.0) }
    }
}

/// A context per module frees the types and constants that a shared one would keep for ever.
fn object_code(assembly: &str) -> Result<LLVMMemoryBufferRef, String> {
    // SAFETY: every object is created here and used only while its `Owned` lives; locals drop in
    // reverse, so the module goes before its context. The parser takes over `source`.
    unsafe {
        let mut message = null_mut();
        let triple = Owned(LLVMGetDefaultTargetTriple(), LLVMDisposeMessage);
        let mut target = null_mut();
        if LLVMGetTargetFromTriple(triple.0, &mut target, &mut message) != 0 {
            return Err(take_message(message));
        }
        let cpu = Owned(LLVMGetHostCPUName(), LLVMDisposeMessage);
        let features = Owned(LLVMGetHostCPUFeatures(), LLVMDisposeMessage);
        let machine = LLVMCreateTargetMachine(
            target,
            triple.0,
            cpu.0,
            features.0,
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelSmall,
        );
        let machine = Owned(machine, LLVMDisposeTargetMachine);

        let context = Owned(LLVMContextCreate(), LLVMContextDispose);
        let source =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(assembly.as_ptr().cast(), assembly.len(), c"loop".as_ptr());
        let mut module = null_mut();
        if LLVMParseIRInContext(context.0, source, &mut module, &mut message) != 0 {
            return Err(take_message(message));
        }
        let module = Owned(module, LLVMDisposeModule);
        let layout = Owned(LLVMCreateTargetDataLayout(machine.0), LLVMDisposeTargetData);
        LLVMSetTarget(module.0, triple.0);
        LLVMSetModuleDataLayout(module.0, layout.0);

        let options = Owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
        check(LLVMRunPasses(module.0, PASSES.as_ptr(), machine.0, options.0))?;
        let mut object = null_mut();
        let kind = LLVMCodeGenFileType::LLVMObjectFile;
        if LLVMTargetMachineEmitToMemoryBuffer(machine.0, module.0, kind, &mut message, &mut object) != 0 {
            return Err(take_message(message));
        }
        Ok(object)
    }
}

/// # Safety
///
/// `message` must be a string that LLVM has just handed over.
unsafe fn take_message(message: *mut c_char) -> String {
    let message = Owned(message, LLVMDisposeMessage);
    // SAFETY: LLVM's strings end in a zero byte.
    unsafe { CStr::from_ptr(message.0) }.to_string_lossy().into_owned()
}

/// # Safety
///
/// `error` must be null, or an error that LLVM has just handed over.
unsafe fn check(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: asking for the message consumes the error, and gives a string that ends in a zero byte.
    unsafe {
        let message = Owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage);
        Err(CStr::from_ptr(message.0).to_string_lossy().into_owned())
    }
}
