import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelPipeline;
import io.netty.channel.EventLoop;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollSocketChannel;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.TimeUnit;

/** Netty's cost for three basic operations, in nanoseconds each, as one JSON line. */
public final class NettyMicro {
    private static final int OPERATIONS = 500_000;
    private static final long WARM_UP_NS = 1_500_000_000L;
    private static final Runnable NOTHING = () -> { };

    public static void main(String[] args) {
        EventLoop loop = new EpollEventLoopGroup(1).next();
        double execute = crossThreadExecute(loop);
        double timer = timerScheduleCancel(loop);
        double pipeline = pipeline(loop, new EpollSocketChannel());
        System.out.printf(Locale.ROOT,
                "{\"execute_ns\":%.2f,\"timer_ns\":%.2f,\"pipeline_ns\":%.2f}%n",
                execute, timer, pipeline);
        System.exit(0);
    }

    private static double medianNs(Runnable batch) {
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NS; ) {
            batch.run();
        }
        double[] samples = new double[15];
        for (int i = 0; i < samples.length; i++) {
            long start = System.nanoTime();
            batch.run();
            samples[i] = (System.nanoTime() - start) / (double) OPERATIONS;
        }
        Arrays.sort(samples);
        return samples[samples.length / 2];
    }

    /** One producer submits a task again and again; timed until the loop has run them all. */
    private static double crossThreadExecute(EventLoop loop) {
        long[] ran = new long[32];
        Runnable task = () -> ran[16]++;
        return medianNs(() -> {
            for (int i = 0; i < OPERATIONS; i++) {
                loop.execute(task);
            }
            loop.submit(NOTHING).syncUninterruptibly();
        });
    }

    /** Schedules and cancels on the loop, among 10,000 pending timers. */
    private static double timerScheduleCancel(EventLoop loop) {
        for (int i = 0; i < 10_000; i++) {
            loop.schedule(NOTHING, 600_000 + i * 10, TimeUnit.MILLISECONDS);
        }
        return medianNs(() -> loop.submit(() -> {
            for (int i = 0; i < OPERATIONS; i++) {
                loop.schedule(NOTHING, 650, TimeUnit.SECONDS).cancel(false);
            }
        }).syncUninterruptibly());
    }

    private abstract static class Stage extends ChannelInboundHandlerAdapter {
        long seen;
    }

    /** One inbound message through ten handlers, each of its own class as in a real pipeline. */
    private static double pipeline(EventLoop loop, Channel channel) {
        loop.register(channel).syncUninterruptibly();
        ChannelPipeline pipeline = channel.pipeline().addLast(
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                        c.fireChannelRead(m);
                    }
                },
                new Stage() {
                    @Override
                    public void channelRead(ChannelHandlerContext c, Object m) {
                        seen++;
                    }
                });
        Object message = new Object();
        return medianNs(() -> loop.submit(() -> {
            for (int i = 0; i < OPERATIONS; i++) {
                pipeline.fireChannelRead(message);
            }
        }).syncUninterruptibly());
    }
}
